// The helpers that other tests lean on can tell right from wrong.
#include "support/reference.h"

#include <gtest/gtest.h>

#include "device/simd/harness.h"

namespace hcomm::test {
namespace {

TEST(Reference, RandomElementsDependOnlyOnTheSeed) {
  for (DataType type : allTypes()) {
    EXPECT_EQ(randomElements(type, 100, 1), randomElements(type, 100, 1));
    EXPECT_NE(randomElements(type, 100, 1), randomElements(type, 100, 2));
  }
}

TEST(Reference, RandomFloatsExposeASumInTheWrongOrder) {
  for (DataType type : {DataType::kFloat32, DataType::kFloat64}) {
    std::vector<Bytes> inputs = randomProblem(type, ReduceOp::kSum, 3, 32).inputs;
    const Bytes inOrder = referenceFold(type, ReduceOp::kSum, inputs);
    std::swap(inputs[0], inputs[2]);
    EXPECT_NE(referenceFold(type, ReduceOp::kSum, inputs), inOrder);
  }
}

TEST(Reference, FirstDifferenceForgivesOnlyNans) {
  const Bytes a = bytesOf<uint16_t>({0x7e00, 0x0000});
  const Bytes b = bytesOf<uint16_t>({0xfe01, 0x8000});
  EXPECT_EQ(firstDifference(DataType::kFloat16, a, a), std::nullopt);
  EXPECT_EQ(firstDifference(DataType::kFloat16, a, b), 1U);
  EXPECT_EQ(firstDifference(DataType::kUint16, a, b), 0U);
  EXPECT_EQ(firstDifference(DataType::kFloat16, a, std::span(a).first(2)), 1U);
}

}  // namespace
}  // namespace hcomm::test
