#include "device/simd/quantise.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "device/simd/float_mode.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/simd/quantise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "device/simd/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {
namespace {

struct ToInt8 {
  using Stored = uint8_t;
  static constexpr float kLargest = 127;

  static HWY_INLINE Narrow<Stored> narrow(Floats scaled) {
    return lowBits<Stored>(hn::NearestInt(hn::IfThenZeroElse(hn::IsNaN(scaled), scaled)));
  }
};

struct ToFloat8e4m3 : Float8e4m3 {
  static constexpr float kLargest = 448;
};

template <class From, class To>
class Quantiser {
 public:
  static void run(const QuantisedRow& row, std::byte* to, const std::byte* from) {
    std::byte* scales = to + row.scalesOffset();
    for (size_t first = 0; first < row.channels; first += row.groupChannels()) {
      const size_t end = std::min(first + row.groupChannels(), row.channels);
      const float scale = largestMagnitude(from, first, end) / To::kLargest;
      forEachVector(first, end, Divide{to, from, scale});
      std::memcpy(scales, &scale, sizeof scale);
      scales += sizeof scale;
    }
  }

 private:
  static constexpr size_t kLanes = hn::MaxLanes(FloatTag());
  static constexpr float kLeastMagnitude = 1e-4F;

  // Structs, because a lambda would not be compiled for the target.
  struct Measure {
    // As integers, magnitudes keep their order, and a NaN is above them all.
    HWY_INLINE void operator()(auto shape, size_t index) {
      largest = hn::Max(largest, asWords(hn::Abs(load(shape, from, index))));
    }

    const std::byte* from;
    Words largest;
  };

  struct Divide {
    HWY_INLINE void operator()(auto shape, size_t index) const {
      const Floats scaled = load(shape, from, index) / hn::Set(FloatTag(), scale);
      shape.store(To::narrow(scaled), NarrowTag<typename To::Stored>(), to, index);
    }

    std::byte* to;
    const std::byte* from;
    float scale;
  };

  static HWY_INLINE Floats load(auto shape, const std::byte* from, size_t index) {
    return From::widen(shape.load(NarrowTag<typename From::Stored>(), from, index));
  }

  static HWY_INLINE void forEachVector(size_t index, size_t end, auto&& body) {
    for (; index + kLanes <= end; index += kLanes) body(WholeVectors<1>(), index);
    if (index < end) body(FirstLanes{end - index}, index);
  }

  static HWY_INLINE float largestMagnitude(const std::byte* from, size_t first, size_t end) {
    Measure measure{from, splat(std::bit_cast<int32_t>(kLeastMagnitude))};
    forEachVector(first, end, measure);
    return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(WordTag(), measure.largest)));
  }
};

template <class To>
void quantiseTo(const QuantisedRow& row, DataType type, std::byte* to, const std::byte* from) {
  switch (type) {
    case DataType::kFloat16: return Quantiser<Float16, To>::run(row, to, from);
    case DataType::kBfloat16: return Quantiser<Bfloat16, To>::run(row, to, from);
    default: return Quantiser<Native<float>, To>::run(row, to, from);
  }
}

void quantiseRow(const QuantisedRow& row, DataType type, std::byte* to, const std::byte* from) {
  if (row.form == Quantisation::kInt8) return quantiseTo<ToInt8>(row, type, to, from);
  quantiseTo<ToFloat8e4m3>(row, type, to, from);
}

}  // namespace
}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hcomm::simd {

HWY_EXPORT(quantiseRow);

void quantise(const QuantisedRow& row, DataType type, std::byte* to, const std::byte* from) {
  const DefaultFloatMode mode;
  HWY_DYNAMIC_DISPATCH(quantiseRow)(row, type, to, from);
}

}  // namespace hcomm::simd
#endif
