// Moves elements between memory and float32 lanes, two vectors at a time.

// Included once for each SIMD target, which is what Highway's toggling guard allows.
#if defined(HCOMM_VECTOR_PAIRS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HCOMM_VECTOR_PAIRS_INL_H
#undef HCOMM_VECTOR_PAIRS_INL_H
#else
#define HCOMM_VECTOR_PAIRS_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>

#include "device/simd/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {

inline constexpr size_t kFloatLanes = hn::MaxLanes(FloatTag());
inline constexpr size_t kPairLanes = 2 * kFloatLanes;

struct Pair {
  Floats first, second;
};

// The first vector holds the first half of the elements.
template <class Format>
struct Halves {
  using Stored = typename Format::Stored;

  // Where an element of the pair goes, counting through both vectors.
  static constexpr size_t laneOf(size_t element) { return element; }

  static HWY_INLINE Pair load(const Stored* from) {
    const NarrowTag<Stored> d;
    return {Format::widen(hn::LoadU(d, from)), Format::widen(hn::LoadU(d, from + kFloatLanes))};
  }

  static HWY_INLINE void store(Pair pair, Stored* to) {
    const NarrowTag<Stored> d;
    hn::StoreU(Format::narrow(pair.first), d, to);
    hn::StoreU(Format::narrow(pair.second), d, to + kFloatLanes);
  }
};

#if HWY_TARGET == HWY_SCALAR

using Bfloat16Pairs = Halves<Bfloat16>;

#else

// Two bfloat16s share a 32-bit lane, so the first vector takes the even elements and the second the
// odd ones. Nothing crosses a lane, and both are rounded at once.
struct Bfloat16Pairs {
  using Stored = uint16_t;

  static constexpr size_t laneOf(size_t element) { return element % 2 * kFloatLanes + element / 2; }

  static HWY_INLINE Pair load(const Stored* from) {
    const Words both = hn::BitCast(WordTag(), hn::LoadU(Tag(), from));
    return {asFloats(hn::ShiftLeft<16>(both)), asFloats(hn::And(both, splat(~0xffff)))};
  }

  // A NaN must have a clear lower half, or rounding would carry its payload away. Arithmetic keeps
  // that true of the NaNs that load() gives, and of the quiet NaN.
  static HWY_INLINE void store(Pair pair, Stored* to) {
    const Words even = asWords(pair.first);
    const Words odd = asWords(pair.second);
    const auto kept = hn::OddEven(halves(odd), halves(hn::ShiftRight<16>(even)));
    const auto dropped = hn::OddEven(halves(hn::ShiftLeft<16>(odd)), halves(even));
    // Its top bit says whether to round up: from half, or only beyond it if what is kept is even.
    const auto excess = hn::SaturatedSub(dropped, hn::AndNot(kept, hn::Set(Tag(), 1)));
    hn::StoreU(kept + hn::ShiftRight<15>(excess), Tag(), to);
  }

 private:
  using Tag = hn::Repartition<Stored, FloatTag>;

  static HWY_INLINE hn::Vec<Tag> halves(Words words) { return hn::BitCast(Tag(), words); }
};

#endif

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
