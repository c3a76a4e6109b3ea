// The fused operator's update of a bfloat16 residual, at the values that are hard to round.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "device/vector/units/units.h"
#include "harness.h"
#include "support/reference.h"

namespace hcomm::test {
namespace {

constexpr DataType kType = DataType::kBfloat16;

Bytes sumOf(const Bytes& a, const Bytes& b) {
  return referenceFold(kType, ReduceOp::kSum, std::array{a, b});
}

// The copy replaces a term, as it does in TWO_SHOT.
void expectAsTwoSums(const Bytes& residual, const Bytes& a, const Bytes& b) {
  const Bytes expected = sumOf(residual, sumOf(a, b));
  const size_t count = expected.size() / sizeOf(kType);
  onEveryTarget([&] {
    const simd::Arithmetic& unit = simd::arithmeticOf(kType);
    const GuardedBuffer updated(residual, 0), first(a, 0), second(b, 0);
    const float scale = unit.addTwoToResidual(
        {updated.data(), second.data(), {first.data(), second.data()}, count, 1});
    EXPECT_EQ(firstDifference(kType, updated.bytes(), expected), std::nullopt);
    EXPECT_EQ(firstDifference(kType, second.bytes(), expected), std::nullopt);
    EXPECT_EQ(firstDifference(DataType::kFloat32, bytesOf<float>({scale}),
                              bytesOf<float>({unit.inverseRms(expected.data(), 1, count)})),
              std::nullopt);
  });
}

TEST(Residual, MatchesTheReferenceAtAwkwardLengths) {
  for (const size_t count : {1, 31, 32, 33, 64, 96, 2047, 2048, 2080, 7168}) {
    SCOPED_TRACE(count);
    expectAsTwoSums(randomElements(kType, count, 1), randomElements(kType, count, 2),
                    randomElements(kType, count, 3));
  }
}

// Every value whose square is far from overflowing, against zeros, subnormals and numbers next to
// a power of two. That includes ties, and sums that are a hair above and below a power of two.
TEST(Residual, RoundsBothSumsToNearestEvenAndKeepsTheSignOfZero) {
  std::vector<uint16_t> all;
  for (uint16_t code = 0; code < 0x5000; ++code) {
    all.insert(all.end(), {code, static_cast<uint16_t>(code | 0x8000)});
  }
  const auto same = [&](uint16_t code) { return bytesOf(std::vector(all.size(), code)); };
  for (const uint16_t other : {0x0000, 0x8000, 0x0001, 0x807f, 0x0100, 0x3f7f, 0x3f80, 0xbf81}) {
    SCOPED_TRACE(other);
    expectAsTwoSums(same(0x8000), bytesOf(all), same(other));
    expectAsTwoSums(bytesOf(all), same(other), same(0x8000));
  }
}

TEST(Residual, TakesAHugeOrNonFiniteValueAnywhere) {
  constexpr size_t kCount = 5000;
  for (const uint16_t odd : {0x6000, 0x7780, 0xff7f, 0x7f80, 0xff80, 0x7fc1}) {
    for (const size_t at : {0, 2047, 2048, 4991, 4999}) {
      SCOPED_TRACE(testing::Message() << odd << " at " << at);
      const auto with = [&](uint16_t code, uint64_t seed) {
        Bytes elements = randomElements(kType, kCount, seed);
        std::ranges::copy(bytesOf<uint16_t>({code}), &elements[at * sizeof code]);
        return elements;
      };
      expectAsTwoSums(with(odd, 1), with(0, 2), with(0, 3));
      expectAsTwoSums(with(0, 1), with(odd, 2), with(odd, 3));
      expectAsTwoSums(with(odd ^ 0x8000, 1), with(0, 2), with(odd, 3));
    }
  }
}

}  // namespace
}  // namespace hcomm::test
