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

// Two bfloat16s share a 32-bit lane, so the first vector takes the even elements and the second the
// odd ones, and nothing crosses a lane.
struct EvenAndOdd {
  using Stored = uint16_t;

  static constexpr size_t laneOf(size_t element) { return element % 2 * kFloatLanes + element / 2; }

  static HWY_INLINE Pair load(const Stored* from) {
    const Words both = hn::LoadU(WordTag(), reinterpret_cast<const int32_t*>(from));
    return {asFloats(hn::ShiftLeft<16>(both)), asFloats(upperHalf(both))};
  }

  // A NaN must have a clear lower half, or rounding would carry its payload away. Arithmetic keeps
  // that true of the NaNs that load() gives, and of the quiet NaN.
  static HWY_INLINE void store(Pair pair, Stored* to) {
    const hn::RebindToUnsigned<WordTag> bits;
    const auto even = hn::ShiftRight<16>(hn::BitCast(bits, roundedInUpperHalf(pair.first)));
    const Words odd = upperHalf(roundedInUpperHalf(pair.second));
    hn::StoreU(hn::Or(hn::BitCast(WordTag(), even), odd), WordTag(),
               reinterpret_cast<int32_t*>(to));
  }

 private:
  static HWY_INLINE Words upperHalf(Words words) { return hn::And(words, splat(~0xffff)); }

  static HWY_INLINE Words roundedInUpperHalf(Floats floats) {
    const Words words = asWords(floats);
    return words + splat(0x7fff) + hn::And(hn::ShiftRight<16>(words), splat(1));
  }
};

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
