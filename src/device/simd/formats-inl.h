// How each element type gets from memory into accumulator lanes, and back.
//
// A format names the lane type in memory (`Stored`) and in the accumulator (`Wide`). `widen` is
// exact, and `narrow` rounds to nearest even. Both assume the default floating-point mode.

#if defined(HCOMM_SIMD_FORMATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HCOMM_SIMD_FORMATS_INL_H
#undef HCOMM_SIMD_FORMATS_INL_H
#else
#define HCOMM_SIMD_FORMATS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Native {
  using Stored = T;
  using Wide = T;
  using Vector = hn::Vec<hn::ScalableTag<T>>;

  static HWY_INLINE Vector widen(Vector stored) { return stored; }
  static HWY_INLINE Vector narrow(Vector wide) { return wide; }
};

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;

// A float32's bits. They are signed because x86 compares signed lanes in one instruction.
using WordTag = hn::RebindToSigned<FloatTag>;
using Words = hn::Vec<WordTag>;

// As many lanes of T as there are in Floats.
template <class T>
using NarrowTag = hn::Rebind<T, FloatTag>;
template <class T>
using Narrow = hn::Vec<NarrowTag<T>>;

HWY_INLINE Words splat(int32_t word) { return hn::Set(WordTag(), word); }
HWY_INLINE Words asWords(Floats floats) { return hn::BitCast(WordTag(), floats); }
HWY_INLINE Floats asFloats(Words words) { return hn::BitCast(FloatTag(), words); }

template <class T>
HWY_INLINE Narrow<T> lowBits(Words words) {
  return hn::TruncateTo(NarrowTag<T>(), hn::BitCast(hn::RebindToUnsigned<WordTag>(), words));
}

// Drops low bits, rounding to nearest even. A carry out of the fraction lands in the exponent,
// which is just what rounding up to the next power of two, or to infinity, needs.
template <int kDropped>
HWY_INLINE Words shiftRightRounded(Words bits) {
  const Words odd = hn::And(hn::ShiftRight<kDropped>(bits), splat(1));
  return hn::ShiftRight<kDropped>(bits + splat((1 << (kDropped - 1)) - 1) + odd);
}

// The upper half of a float32. Highway's own conversion truncates.
struct Bfloat16 {
  using Stored = uint16_t;
  using Wide = float;

  static HWY_INLINE Floats widen(Narrow<Stored> stored) {
    return asFloats(hn::ShiftLeft<16>(hn::PromoteTo(WordTag(), stored)));
  }

  static HWY_INLINE Narrow<Stored> narrow(Floats wide) {
    // Rounding could carry a NaN's payload away, leaving an infinity or a zero.
    const Floats tame = hn::IfThenElse(hn::IsNaN(wide), asFloats(splat(0x7fc00000)), wide);
    return lowBits<Stored>(shiftRightRounded<16>(asWords(tame)));
  }
};

#if HWY_TARGET != HWY_SCALAR

// Two bfloat16s share a 32-bit lane, so a vector of them widens into its even and its odd elements.
// Nothing crosses a lane, and both are rounded at once. D is the tag of the bfloat16s' bits.
template <class D>
struct PackedBfloat16 {
  using Packed = hn::Vec<D>;
  using Wide = hn::Vec<hn::Repartition<float, D>>;

  static HWY_INLINE Wide evens(Packed both) { return wide(hn::ShiftLeft<16>(words(both))); }
  static HWY_INLINE Wide odds(Packed both) {
    return wide(hn::And(words(both), hn::Set(Tag(), ~0xffff)));
  }

  // A NaN must have a clear lower half, or rounding would carry its payload away. Arithmetic keeps
  // that true of the NaNs that widening gives, and of the quiet NaN.
  static HWY_INLINE Packed narrow(Wide even, Wide odd) {
    const Packed kept = hn::OddEven(halves(odd), halves(hn::ShiftRight<16>(words(even))));
    const Packed dropped = hn::OddEven(halves(hn::ShiftLeft<16>(words(odd))), halves(even));
    // Its top bit says whether to round up: from half, or only beyond it if what is kept is even.
    const Packed excess = hn::SaturatedSub(dropped, hn::AndNot(kept, hn::Set(D(), 1)));
    return kept + hn::ShiftRight<15>(excess);
  }

 private:
  using Tag = hn::Repartition<int32_t, D>;

  template <class V>
  static HWY_INLINE hn::Vec<Tag> words(V vector) {
    return hn::BitCast(Tag(), vector);
  }
  template <class V>
  static HWY_INLINE Packed halves(V vector) {
    return hn::BitCast(D(), vector);
  }
  static HWY_INLINE Wide wide(hn::Vec<Tag> bits) {
    return hn::BitCast(hn::Repartition<float, D>(), bits);
  }
};

#endif

// A float with fewer exponent bits than float32. Magnitudes are given as codes: those above
// kLargestFinite are infinity or NaN, and whatever is too large to hold becomes kOverflow.
template <class Bits, int kFractionBits, int32_t kLargestFinite, int32_t kOverflow>
struct SmallFloat {
  using Stored = Bits;
  using Wide = float;

  static constexpr int kSignBit = 8 * sizeof(Bits) - 1;
  static constexpr int32_t kMagnitudeMask = (1 << kSignBit) - 1;  // Also a NaN in every format.
  static constexpr int kBias = (1 << (kSignBit - kFractionBits - 1)) - 1;
  static constexpr int32_t kSmallestNormal = 1 << kFractionBits;

  // A normal number's code becomes its float32 by a shift and a change of bias.
  static constexpr int kShift = 23 - kFractionBits;
  static constexpr int32_t kRebias = (127 - kBias) << 23;
  static constexpr int32_t normalToWord(int32_t code) { return (code << kShift) + kRebias; }

  // The float32 whose last place is worth this format's smallest subnormal. Added to a subnormal,
  // it leaves the code in the low bits, rounded by the hardware.
  static constexpr int32_t kSubnormalAnchor = normalToWord(kSmallestNormal) + (kShift << 23);

  static HWY_INLINE Floats widen(Narrow<Stored> stored) {
    const Words bits = hn::PromoteTo(WordTag(), stored);
    const Words code = hn::And(bits, splat(kMagnitudeMask));
    const Words sign = hn::ShiftLeft<31 - kSignBit>(hn::Xor(bits, code));

    const Words anchor = splat(kSubnormalAnchor);
    const Words subnormal = asWords(asFloats(anchor + code) - asFloats(anchor));
    const Words normal = hn::ShiftLeft<kShift>(code) + splat(kRebias);
    const Words magnitude = hn::IfThenElse(code < splat(kSmallestNormal), subnormal, normal);
    const Words nonFinite = hn::IfThenElseZero(code > splat(kLargestFinite), splat(0x7f800000));
    return asFloats(hn::Or3(sign, nonFinite, magnitude));
  }

  static HWY_INLINE Narrow<Stored> narrow(Floats wide) {
    const Words sign = hn::And(hn::ShiftRight<31 - kSignBit>(asWords(wide)), splat(1 << kSignBit));
    const Words magnitude = hn::Min(asWords(hn::Abs(wide)), splat(normalToWord(kOverflow)));

    const Words anchor = splat(kSubnormalAnchor);
    const Words subnormal = asWords(asFloats(magnitude) + asFloats(anchor)) - anchor;
    const Words normal = shiftRightRounded<kShift>(magnitude - splat(kRebias));
    const Words code =
        hn::IfThenElse(magnitude < splat(normalToWord(kSmallestNormal)), subnormal, normal);
    const Words nan =
        hn::IfThenElseZero(hn::RebindMask(WordTag(), hn::IsNaN(wide)), splat(kMagnitudeMask));
    return lowBits<Stored>(hn::Or3(sign, nan, code));
  }
};

using Float8e4m3 = SmallFloat<uint8_t, 3, 0x7e, 0x7e>;
using Float8e5m2 = SmallFloat<uint8_t, 2, 0x7b, 0x7b>;

#if HWY_TARGET == HWY_NEON || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

struct Float16 {
  using Stored = uint16_t;
  using Wide = float;

  static HWY_INLINE Floats widen(Narrow<Stored> stored) {
    return hn::PromoteTo(FloatTag(), hn::BitCast(NarrowTag<hwy::float16_t>(), stored));
  }

  static HWY_INLINE Narrow<Stored> narrow(Floats wide) {
    return hn::BitCast(NarrowTag<Stored>(), hn::DemoteTo(NarrowTag<hwy::float16_t>(), wide));
  }
};

#else

// Without an instruction for it, Highway's conversion loses infinities and NaNs.
using Float16 = SmallFloat<uint16_t, 10, 0x7bff, 0x7c00>;

#endif

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
