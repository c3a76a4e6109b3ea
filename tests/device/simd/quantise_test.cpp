// The quantising kernels, on every SIMD target.
#include "device/simd/quantise.h"

#include <gtest/gtest.h>

#include <cfenv>
#include <limits>

#include "harness.h"
#include "support/reference.h"

namespace hcomm::test {
namespace {

Quantised quantised(Quantisation form, DataType type, const Bytes& row) {
  const QuantisedRow parts{form, row.size() / sizeOf(type)};
  const GuardedBuffer from(row, 0);
  const GuardedBuffer to(Bytes(parts.bytes()), 0);
  simd::quantise(parts, type, to.data(), from.data());
  return {{to.data(), to.data() + parts.channels},
          toFloats(DataType::kFloat32, to.bytes().subspan(parts.scalesOffset()))};
}

void expectAsTheReference(DataType type, const Bytes& row) {
  for (const auto& [form, to] : {std::pair(Quantisation::kInt8, DataType::kInt8),
                                 std::pair(Quantisation::kFloat8e4m3, DataType::kFloat8e4m3)}) {
    SCOPED_TRACE(testing::Message()
                 << row.size() << " bytes of " << nameOf(type) << " to " << nameOf(to));
    const Quantised expected = referenceQuantise(to, toFloats(type, row));
    const Quantised actual = quantised(form, type, row);
    EXPECT_EQ(firstDifference(to, actual.elements, expected.elements), std::nullopt);
    EXPECT_EQ(firstDifference(DataType::kFloat32, bytesOf(actual.scales), bytesOf(expected.scales)),
              std::nullopt);
  }
}

TEST(Quantising, MatchesTheReferenceAtAwkwardLengths) {
  onEveryTarget([] {
    for (const DataType type : {DataType::kFloat32, DataType::kFloat16, DataType::kBfloat16}) {
      for (const size_t channels : {1, 3, 16, 127, 128, 129, 1000, 7168}) {
        expectAsTheReference(type, randomElements(type, channels, channels));
      }
    }
  });
}

TEST(Quantising, KeepsZerosTinyValuesAndNonFiniteOnesApart) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  onEveryTarget([] {
    for (const float odd :
         {0.0F, -3e-5F, 3e38F, -kInfinity, std::numeric_limits<float>::quiet_NaN()}) {
      std::vector<float> row(300, 1e-6F);
      row[130] = odd;
      expectAsTheReference(DataType::kFloat32, bytesOf(row));
    }
  });
}

TEST(Quantising, RoundsToNearestEvenInAnyModeOfTheCaller) {
  onEveryTarget([] {
    const Bytes row = bytesOf<float>({254, 1, 3, -5, 0.9F});
    std::fesetround(FE_UPWARD);
    const Quantised actual = quantised(Quantisation::kInt8, DataType::kFloat32, row);
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(actual.elements, bytesOf<int8_t>({127, 0, 2, -2, 0}));
    EXPECT_EQ(actual.scales, std::vector{2.0F});
  });
}

}  // namespace
}  // namespace hcomm::test
