// The reduction operators, on vectors of accumulator lanes.

#if defined(HCOMM_SIMD_OPERATORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HCOMM_SIMD_OPERATORS_INL_H
#undef HCOMM_SIMD_OPERATORS_INL_H
#else
#define HCOMM_SIMD_OPERATORS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

struct Sum {
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    return a + b;
  }
};

// A sum whose sources are each multiplied by a weight as they are loaded.
struct PreMulSum : Sum {};

struct Prod {
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    if constexpr (sizeof(hn::TFromV<V>) == 1 && HWY_TARGET != HWY_SCALAR) {
      // Highway has no 8-bit multiply, so even and odd bytes take turns in 16-bit lanes.
      const hn::Repartition<uint16_t, hn::DFromV<V>> d;
      const auto lowByte = hn::Set(d, 0x00ff);
      const auto x = hn::BitCast(d, a);
      const auto y = hn::BitCast(d, b);
      const auto even = hn::And(lowByte, x * y);
      const auto odd = hn::AndNot(lowByte, x) * hn::ShiftRight<8>(y);
      return hn::BitCast(hn::DFromV<V>(), hn::Or(even, odd));
    } else {
      return a * b;
    }
  }
};

// Instruction sets disagree on the minimum of floats that are equal or unordered. Merging the two
// operands' bits is right for both: a NaN stays a NaN, and -0 wins over +0.
struct Min {
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
      return hn::IfThenElse(a < b, a, hn::IfThenElse(b < a, b, hn::Or(a, b)));
    } else {
      return hn::Min(a, b);
    }
  }
};

struct Max {
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
      return hn::Neg(Min::apply(hn::Neg(a), hn::Neg(b)));
    } else {
      return hn::Max(a, b);
    }
  }
};

struct BitAnd {
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    return hn::And(a, b);
  }
};

struct BitOr {
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    return hn::Or(a, b);
  }
};

struct BitXor {
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    return hn::Xor(a, b);
  }
};

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
