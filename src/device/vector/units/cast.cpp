// Conversions between the float types. Every rounding is a correction to the nearest even one.
#include <algorithm>
#include <type_traits>

#include "device/vector/units/units.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/vector/units/cast.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "device/simd/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {
namespace {

HWY_INLINE Words oneIf(hn::Mask<FloatTag> mask) {
  return hn::IfThenElseZero(hn::RebindMask(WordTag(), mask), splat(1));
}

template <class Format>
HWY_INLINE Floats magnitudeOf(Words code) {
  return hn::Abs(Format::widen(lowBits<uint16_t>(code)));
}

// A 16-bit float's code counts away from zero, up to infinity. A NaN fails every comparison, and so
// is left alone.
template <class Format>
HWY_INLINE Narrow<uint16_t> narrowed(Floats exact, hcommRounding_t rounding) {
  const Narrow<uint16_t> even = Format::narrow(exact);
  if (rounding == hcommRoundNearestEven) return even;

  const Floats size = hn::Abs(exact);
  const Words nearest = hn::PromoteTo(WordTag(), even);
  const Words inner = nearest - oneIf(size < magnitudeOf<Format>(nearest));
  const Floats below = magnitudeOf<Format>(inner);
  const Words inexact = oneIf(below < size);
  const Words negative = oneIf(exact < hn::Zero(FloatTag()));
  Words code = inner;
  if (rounding == hcommRoundDown) code = inner + hn::And(negative, inexact);
  if (rounding == hcommRoundUp) code = inner + hn::AndNot(negative, inexact);
  if (rounding == hcommRoundOdd) code = hn::Or(inner, inexact);
  if (rounding == hcommRoundNearestAway) {
    const Words tie = oneIf(size - below == magnitudeOf<Format>(inner + splat(1)) - size);
    code = hn::Max(nearest, inner + hn::And(tie, inexact));
  }
  return lowBits<uint16_t>(code);
}

template <class To, class From>
HWY_INLINE void castVector(typename To::Stored* to, const typename From::Stored* from,
                           hcommRounding_t rounding) {
  const Floats exact = From::widen(hn::LoadU(NarrowTag<typename From::Stored>(), from));
  if constexpr (std::is_same_v<To, Native<float>>) {
    hn::StoreU(exact, FloatTag(), to);
  } else {
    hn::StoreU(narrowed<To>(exact, rounding), NarrowTag<uint16_t>(), to);
  }
}

template <class To, class From>
HWY_NOINLINE void castAll(std::byte* toBytes, const std::byte* fromBytes, hcommRounding_t rounding,
                          size_t count) {
  constexpr size_t kLanes = hn::MaxLanes(FloatTag());
  auto* const to = reinterpret_cast<typename To::Stored*>(toBytes);
  const auto* const from = reinterpret_cast<const typename From::Stored*>(fromBytes);
  const size_t rest = count % kLanes;
  const size_t whole = count - rest;
  for (size_t i = 0; i < whole; i += kLanes) castVector<To, From>(to + i, from + i, rounding);
  if (rest == 0) return;
  typename From::Stored padded[kLanes] = {};
  typename To::Stored results[kLanes];
  std::copy_n(from + whole, rest, padded);
  castVector<To, From>(results, padded, rounding);
  std::copy_n(results, rest, to + whole);
}

using Caster = void (*)(std::byte*, const std::byte*, hcommRounding_t, size_t);

template <class To>
Caster casterFrom(DataType type) {
  if (type == DataType::kFloat32) return castAll<To, Native<float>>;
  return type == DataType::kFloat16 ? castAll<To, Float16> : castAll<To, Bfloat16>;
}

Caster selectCaster(DataType to, DataType from) {
  if (to == DataType::kFloat32) return casterFrom<Native<float>>(from);
  return to == DataType::kFloat16 ? casterFrom<Float16>(from) : casterFrom<Bfloat16>(from);
}

}  // namespace
}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hcomm::simd {

HWY_EXPORT(selectCaster);

void cast(DataType toType, std::byte* to, DataType fromType, const std::byte* from,
          hcommRounding_t rounding, size_t count) {
  HWY_DYNAMIC_DISPATCH(selectCaster)(toType, fromType)(to, from, rounding, count);
}

}  // namespace hcomm::simd
#endif
