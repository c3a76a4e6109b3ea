// Sums of bfloat16 that stay packed, at about half the cost of widening the elements in order.

#if defined(HCOMM_SIMD_BFLOAT16_SUM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HCOMM_SIMD_BFLOAT16_SUM_INL_H
#undef HCOMM_SIMD_BFLOAT16_SUM_INL_H
#else
#define HCOMM_SIMD_BFLOAT16_SUM_INL_H
#endif

#include <hwy/highway.h>

#include "device/simd/formats-inl.h"
#include "device/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

struct Bfloat16Sum {
  // Two vectors of any length.
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    using D = hn::DFromV<V>;
    if constexpr (hn::MaxLanes(D()) == 1) {
      const hn::Twice<D> two;
      return hn::LowerHalf(apply(hn::Set(two, hn::GetLane(a)), hn::Set(two, hn::GetLane(b))));
    } else {
      using Packed = PackedBfloat16<D>;
      return Packed::narrow(Packed::evens(a) + Packed::evens(b), Packed::odds(a) + Packed::odds(b));
    }
  }

  // The whole blocks of a FoldPass without partials, whose elements would be out of order. Returns
  // how many elements that was.
  static HWY_INLINE size_t sumBlocks(const Fold& fold, size_t first, uint32_t divisor) {
    constexpr size_t kBlock = kVectors * kLanes;
    const size_t count = fold.count - fold.count % kBlock;
    for (size_t i = 0; i < count; i += kBlock) sumBlock(fold, first + i, i, divisor);
    return count;
  }

 private:
  using Tag = hn::ScalableTag<uint16_t>;
  static constexpr size_t kLanes = hn::MaxLanes(Tag());
  static constexpr size_t kVectors = 4;

  static HWY_INLINE void sumBlock(const Fold& fold, size_t from, size_t to, uint32_t divisor) {
    using Packed = PackedBfloat16<Tag>;
    Floats evens[kVectors], odds[kVectors];
    const auto load = [&](size_t s, size_t v) HWY_ATTR {
      return hn::LoadU(Tag(),
                       reinterpret_cast<const uint16_t*>(fold.sources[s]) + from + v * kLanes);
    };
    for (size_t v = 0; v < kVectors; ++v) {
      evens[v] = Packed::evens(load(0, v));
      odds[v] = Packed::odds(load(0, v));
    }
    for (size_t s = 1; s < fold.sources.size(); ++s) {
      for (size_t v = 0; v < kVectors; ++v) {
        evens[v] += Packed::evens(load(s, v));
        odds[v] += Packed::odds(load(s, v));
      }
    }

    const Floats by = hn::Set(FloatTag(), static_cast<float>(divisor));
    hn::Vec<Tag> sums[kVectors];
    for (size_t v = 0; v < kVectors; ++v) {
      sums[v] = divisor == 1 ? Packed::narrow(evens[v], odds[v])
                             : Packed::narrow(evens[v] / by, odds[v] / by);
    }
    for (std::byte* const output : fold.outputs) {
      for (size_t v = 0; v < kVectors; ++v) {
        hn::StoreU(sums[v], Tag(), reinterpret_cast<uint16_t*>(output) + to + v * kLanes);
      }
    }
  }
};

#endif

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
