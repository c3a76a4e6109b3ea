// Moves elements between memory and float32 lanes, two vectors at a time.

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

// A sum along a vector keeps as many partial sums on every target, so that all add in one order.
inline constexpr size_t kPartials = 32;
// A residual's update has so much arithmetic that the processor cannot look this far ahead itself.
inline constexpr size_t kPrefetchBytes = 1024;

// Its constructors are spelt out, because implicit ones would not be compiled for this target.
struct Pair {
  HWY_INLINE Pair() : Pair(hn::Zero(FloatTag()), hn::Zero(FloatTag())) {}
  HWY_INLINE Pair(Floats a, Floats b) : first(a), second(b) {}

  Floats first, second;
};

HWY_INLINE Pair operator+(Pair a, Pair b) { return {a.first + b.first, a.second + b.second}; }
HWY_INLINE Pair operator*(Pair a, Pair b) { return {a.first * b.first, a.second * b.second}; }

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

// The first vector holds the even elements. PackedBfloat16 says which NaNs can be stored.
struct Bfloat16Pairs {
  using Stored = uint16_t;

  static constexpr size_t laneOf(size_t element) { return element % 2 * kFloatLanes + element / 2; }

  static HWY_INLINE Pair load(const Stored* from) {
    const auto both = hn::LoadU(Tag(), from);
    return {Packed::evens(both), Packed::odds(both)};
  }

  static HWY_INLINE void store(Pair pair, Stored* to) {
    hn::StoreU(Packed::narrow(pair.first, pair.second), Tag(), to);
  }

  // For values that bfloat16 holds exactly.
  static HWY_INLINE void storeRounded(Pair pair, Stored* to) {
    const hn::RebindToUnsigned<FloatTag> d;
    const auto both =
        hn::Or(hn::ShiftRight<16>(hn::BitCast(d, pair.first)), hn::BitCast(d, pair.second));
    hn::StoreU(hn::BitCast(Tag(), both), Tag(), to);
  }

 private:
  using Tag = hn::Repartition<Stored, FloatTag>;
  using Packed = PackedBfloat16<Tag>;
};

#endif

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
