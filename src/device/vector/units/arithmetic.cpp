// The element-wise operations and the sums along a vector.
#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "device/simd/cache_line.h"
#include "device/vector/units/units.h"

// Highway includes this file again for each target, with another HWY_NAMESPACE.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/vector/units/arithmetic.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "device/simd/operators-inl.h"
#include "device/vector/units/bfloat16_residual-inl.h"
#include "device/vector/units/pairs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {
namespace {

struct Difference {
  static HWY_INLINE Floats apply(Floats a, Floats b) { return a - b; }
};

struct Second {
  static HWY_INLINE Floats apply(Floats /*a*/, Floats b) { return b; }
};

// A NaN becomes the quiet NaN, which Bfloat16Pairs can store.
HWY_INLINE Floats broadcast(float scalar) {
  return hn::Set(FloatTag(), std::isnan(scalar) ? std::numeric_limits<float>::quiet_NaN() : scalar);
}

template <class Op>
struct AgainstTensor {
  static HWY_INLINE Floats apply(Floats a, Floats b, Floats /*scalar*/) { return Op::apply(a, b); }
};

template <class Op>
struct AgainstScalar {
  static HWY_INLINE Floats apply(Floats a, Floats /*b*/, Floats scalar) {
    return Op::apply(a, scalar);
  }
};

struct ScaledProduct {
  static HWY_INLINE Floats apply(Floats a, Floats b, Floats scalar) { return a * scalar * b; }
};

template <class Pairs>
class Unit {
 public:
  static constexpr Arithmetic table() { return tableOf<Sum, Difference, Prod, Max, Min, Second>(); }

 private:
  using Stored = typename Pairs::Stored;

  template <class... Ops>
  static constexpr Arithmetic tableOf() {
    return {{binary<Ops>...},  {withScalar<Ops>...}, sum<false>,
            inverseRms,        scaledProduct,        scaledProductFetching,
            updateResidual<0>, updateResidual<1>,    updateResidual<2>};
  }

  static const Stored* elements(const std::byte* bytes) {
    return reinterpret_cast<const Stored*>(bytes);
  }

  template <class Op>
  static HWY_INLINE void mapPair(Stored* to, const Stored* a, const Stored* b, Floats scalars) {
    const Pair x = Pairs::load(a);
    const Pair y = Pairs::load(b);
    Pairs::store({Op::apply(x.first, y.first, scalars), Op::apply(x.second, y.second, scalars)},
                 to);
  }

  // Only this is compiled for each operation. `count` is a multiple of kPairLanes.
  template <class Op>
  static HWY_NOINLINE void mapPairs(Stored* to, const Stored* a, const Stored* b, float scalar,
                                    size_t count) {
    const Floats scalars = broadcast(scalar);
    HWY_UNROLL(2)
    for (size_t i = 0; i < count; i += kPairLanes) mapPair<Op>(to + i, a + i, b + i, scalars);
  }

  using MapPairs = void (*)(Stored*, const Stored*, const Stored*, float, size_t);

  static HWY_NOINLINE void map(MapPairs pairs, std::byte* result, const std::byte* a,
                               const std::byte* b, float scalar, size_t count) {
    auto* const to = reinterpret_cast<Stored*>(result);
    const size_t rest = count % kPairLanes;
    const size_t whole = count - rest;
    pairs(to, elements(a), elements(b), scalar, whole);
    if (rest == 0) return;
    Stored padded[2][kPairLanes] = {};
    std::copy_n(elements(a) + whole, rest, padded[0]);
    std::copy_n(elements(b) + whole, rest, padded[1]);
    pairs(padded[0], padded[0], padded[1], scalar, kPairLanes);
    std::copy_n(padded[0], rest, to + whole);
  }

  template <class Op>
  static void binary(std::byte* to, const std::byte* a, const std::byte* b, size_t count) {
    map(mapPairs<AgainstTensor<Op>>, to, a, b, 0, count);
  }

  template <class Op>
  static void withScalar(std::byte* to, const std::byte* a, float scalar, size_t count) {
    map(mapPairs<AgainstScalar<Op>>, to, a, a, scalar, count);
  }

  template <bool kSquares>
  static HWY_INLINE void accumulate(Pair* partials, const Stored* from) {
    for (size_t p = 0; p < kPartials / kPairLanes; ++p) {
      const Pair x = Pairs::load(from + p * kPairLanes);
      partials[p].first += kSquares ? x.first * x.first : x.first;
      partials[p].second += kSquares ? x.second * x.second : x.second;
    }
  }

  template <bool kSquares>
  static float sum(const std::byte* bytes, size_t count) {
    const Stored* const from = elements(bytes);
    Pair partials[kPartials / kPairLanes];
    const size_t rest = count % kPartials;
    for (size_t i = 0; i < count - rest; i += kPartials) accumulate<kSquares>(partials, from + i);
    if (rest != 0) {
      Stored padded[kPartials] = {};
      std::copy_n(from + count - rest, rest, padded);
      accumulate<kSquares>(partials, padded);
    }
    return total(partials);
  }

  static HWY_INLINE float total(const Pair* partials) {
    float lanes[kPartials];
    for (size_t p = 0; p < kPartials / kPairLanes; ++p) {
      hn::StoreU(partials[p].first, FloatTag(), lanes + p * kPairLanes);
      hn::StoreU(partials[p].second, FloatTag(), lanes + p * kPairLanes + kFloatLanes);
    }
    float sums[kPartials];
    HWY_UNROLL(32)
    for (size_t i = 0; i < kPartials; ++i) {
      sums[i] = lanes[i - i % kPairLanes + Pairs::laneOf(i % kPairLanes)];
    }
    HWY_UNROLL(5)
    for (size_t half = kPartials / 2; half != 0; half /= 2) {
      HWY_UNROLL(16)
      for (size_t i = 0; i < half; ++i) sums[i] += sums[i + half];
    }
    return sums[0];
  }

  static float inverseRms(const std::byte* from, float epsilon, size_t count) {
    return inverseRmsOf(sum<true>(from, count), epsilon, count);
  }

  static HWY_INLINE float inverseRmsOf(float squares, float epsilon, size_t count) {
    return 1 / std::sqrt(squares / static_cast<float>(count) + epsilon);
  }

  struct Block {
    Stored elements[kPartials];
  };

  // What is added to kPartials elements of the residual, or with no terms replaces them.
  template <int kTerms>
  static HWY_INLINE void loadTerms(Block& terms, const Stored* a, const Stored* b) {
    if (kTerms < 2) return copyBlock(terms.elements, a);
    for (size_t i = 0; i < kPartials; i += kPairLanes) {
      Pairs::store(Pairs::load(a + i) + Pairs::load(b + i), terms.elements + i);
    }
  }

  template <int kTerms>
  static HWY_INLINE void updateBlock(Block& updated, const Block& terms, Stored* residual,
                                     Stored* copy) {
    if (kTerms == 0) copyBlock(updated.elements, terms.elements);
    for (size_t i = 0; i < kPartials && kTerms != 0; i += kPairLanes) {
      Pairs::store(Pairs::load(residual + i) + Pairs::load(terms.elements + i),
                   updated.elements + i);
    }
    copyBlock(residual, updated.elements);
    if (kTerms != 0) copyBlock(copy, updated.elements);
  }

  static HWY_INLINE void copyBlock(Stored* to, const Stored* from) {
    const hn::CappedTag<Stored, kPartials> d;
    for (size_t i = 0; i < kPartials; i += hn::MaxLanes(d)) {
      hn::StoreU(hn::LoadU(d, from + i), d, to + i);
    }
  }

  template <int kTerms>
  static float updateResidual(const ResidualUpdate& update) {
    auto* const residual = reinterpret_cast<Stored*>(update.residual);
    auto* const copy = reinterpret_cast<Stored*>(update.copy);
    const Stored* const a = elements(update.terms[0]);
    const Stored* const b = elements(update.terms[1]);
    const size_t rest = update.count % kPartials;
    const size_t whole = update.count - rest;
    Pair partials[kPartials / kPairLanes];
    const auto prefetch = [update](size_t from, size_t bytes) HWY_ATTR {
      for (size_t at = from; at < from + bytes; at += kLineBytes) {
        __builtin_prefetch(update.terms[0] + at);
        if (kTerms == 2) __builtin_prefetch(update.terms[1] + at);
        __builtin_prefetch(update.residual + at);
      }
    };
    prefetch(0, kPrefetchBytes);
    size_t done = 0;
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
    if constexpr (kTerms == 2 && std::is_same_v<Pairs, Bfloat16Pairs>) {
      done = Bfloat16Residual::addTwo(update, whole, partials);
    }
#endif
    // Each of the three steps is a block behind the one before. Together they would be one chain
    // of operations, too long for the processor to overlap with the next block's.
    Block terms{}, updated{};
    if (done != whole) loadTerms<kTerms>(terms, a + done, b + done);
    for (size_t i = done; i < whole; i += kPartials) {
      prefetch(i * sizeof(Stored) + kPrefetchBytes, kPartials * sizeof(Stored));
      accumulate<true>(partials, updated.elements);
      updateBlock<kTerms>(updated, terms, residual + i, copy + i);
      const size_t next = i + kPartials;
      if (next != whole) loadTerms<kTerms>(terms, a + next, b + next);
    }
    accumulate<true>(partials, updated.elements);
    if (rest != 0) {
      Stored padded[3][kPartials] = {};
      std::copy_n(residual + whole, rest, padded[0]);
      std::copy_n(a + whole, rest, padded[1]);
      std::copy_n(b + whole, rest, padded[2]);
      loadTerms<kTerms>(terms, padded[1], padded[2]);
      updateBlock<kTerms>(updated, terms, padded[0], padded[0]);
      accumulate<true>(partials, updated.elements);
      std::copy_n(padded[0], rest, residual + whole);
      std::copy_n(padded[0], rest, copy + whole);
    }
    return inverseRmsOf(total(partials), update.epsilon, update.count);
  }

  static void scaledProduct(std::byte* to, const std::byte* a, float scale, const std::byte* b,
                            size_t count) {
    map(mapPairs<ScaledProduct>, to, a, b, scale, count);
  }

  static void scaledProductFetching(std::byte* to, const std::byte* a, float scale,
                                    const std::byte* b, size_t count, const std::byte* next) {
    const Floats scales = broadcast(scale);
    const size_t whole = count - count % kPartials;
    for (size_t i = 0; i < whole; i += kPartials) {
      for (size_t at = 0; at < sizeof(Block); at += kLineBytes) {
        __builtin_prefetch(next + i * sizeof(Stored) + at);
      }
      for (size_t at = i; at < i + kPartials; at += kPairLanes) {
        mapPair<ScaledProduct>(reinterpret_cast<Stored*>(to) + at, elements(a) + at,
                               elements(b) + at, scales);
      }
    }
    const size_t done = whole * sizeof(Stored);
    if (whole != count) scaledProduct(to + done, a + done, scale, b + done, count - whole);
  }
};

const Arithmetic* selectArithmetic(DataType type) {
  static constexpr Arithmetic kFloat32 = Unit<Halves<Native<float>>>::table();
  static constexpr Arithmetic kFloat16 = Unit<Halves<Float16>>::table();
  static constexpr Arithmetic kBfloat16 = Unit<Bfloat16Pairs>::table();
  if (type == DataType::kFloat32) return &kFloat32;
  return type == DataType::kFloat16 ? &kFloat16 : &kBfloat16;
}

}  // namespace
}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hcomm::simd {

HWY_EXPORT(selectArithmetic);

const Arithmetic& arithmeticOf(DataType type) {
  return *HWY_DYNAMIC_DISPATCH(selectArithmetic)(type);
}

}  // namespace hcomm::simd
#endif
