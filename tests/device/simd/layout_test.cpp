// A result does not depend on where the data lies, how long it is, or how the work is cut up.
#include <gtest/gtest.h>

#include <algorithm>

#include "device/simd/cache_line.h"
#include "device/simd/harness.h"
#include "device/simd/simd.h"
#include "support/reference.h"

namespace hcomm::test {
namespace {

void expectEveryKernelMatches(size_t sources, size_t count, const Layout& layout = {}) {
  for (DataType type : allTypes()) {
    for (ReduceOp op : operatorsFor(type)) {
      expectMatchesReference(randomProblem(type, op, sources, count), layout);
    }
  }
}

Problem pairOf(DataType type, size_t count) {
  return randomProblem(type, ReduceOp::kSum, 2, count);
}

class PairSum : public testing::TestWithParam<DataType> {};
INSTANTIATE_TEST_SUITE_P(, PairSum, testing::Values(DataType::kFloat32, DataType::kBfloat16),
                         [](const auto& each) { return std::string(nameOf(each.param)); });

TEST(Fold, HandlesLengthsAroundEveryVectorWidth) {
  for (size_t count : {0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 255, 256, 321}) {
    expectEveryKernelMatches(3, count);
  }
}

TEST(Fold, TakesAnyNumberOfSources) {
  for (size_t sources : {1, 2, 8, 9}) expectEveryKernelMatches(sources, 341);
  for (DataType type : allTypes()) {
    expectMatchesReference(randomProblem(type, ReduceOp::kAvg, 384, 83));
  }
}

TEST(Fold, WritesEveryOutput) {
  expectEveryKernelMatches(2, 341, {.outputs = 3});
  expectMatchesReference(pairOf(DataType::kFloat32, 341), {.outputs = 384});
}

TEST(Fold, NeedsOnlyElementAlignment) {
  expectEveryKernelMatches(3, 341, {.outputs = 2, .slack = 64, .skew = 1});
}

TEST(Fold, WorksInPlace) {
  expectEveryKernelMatches(1, 341, {.inPlace = true});
  expectEveryKernelMatches(3, 341, {.outputs = 2, .slack = 3, .inPlace = true});
}

TEST(Fold, GivesTheSameBitsInSeveralPassesAsInOne) {
  expectEveryKernelMatches(4, 341, {.sourcesPerPass = 1});
  expectEveryKernelMatches(5, 341, {.slack = 1, .skew = 3, .sourcesPerPass = 2});
  expectEveryKernelMatches(9, 2341, {.streamed = 1, .sourcesPerPass = 8});
}

TEST(Fold, CarriesAPartialIntoALastPassThatHasSources) {
  const Problem problem = randomProblem(DataType::kFloat32, ReduceOp::kSum, 3, 341);
  const Bytes expected = referenceFold(problem.type, problem.op, problem.inputs);
  onEveryTarget([&] {
    Bytes partial = problem.inputs[0];
    const std::byte* sources[] = {problem.inputs[1].data(), problem.inputs[2].data()};
    std::byte* outputs[] = {partial.data()};
    simd::foldKernel(problem.type, problem.op)(
        {.count = 341, .sources = sources, .outputs = outputs, .partialIn = partial.data()});
    EXPECT_EQ(partial, expected);
  });
}

TEST(Fold, StreamsOutputsOfAnyAlignment) {
  expectEveryKernelMatches(3, 5, {.streamed = 1, .slack = 2});
  expectEveryKernelMatches(3, 4099, {.outputs = 3, .streamed = 2, .slack = 5, .skew = 1});
  expectEveryKernelMatches(3, 4096, {.outputs = 2, .streamed = 2, .inPlace = true});
}

TEST_P(PairSum, HandlesEveryShortLength) {
  for (size_t count = 0; count <= 130; ++count) {
    expectMatchesReference(pairOf(GetParam(), count));
    expectMatchesReference(pairOf(GetParam(), count), {.outputs = 2, .slack = 16, .skew = 1});
    expectMatchesReference(pairOf(GetParam(), count), {.outputs = 2, .slack = 5, .inPlace = true});
  }
}

TEST_P(PairSum, StreamsAtEveryAlignment) {
  for (size_t count : {31, 32, 63, 64, 1003}) {
    const Problem problem = pairOf(GetParam(), count);
    for (size_t slack = 0; slack < 64 / sizeOf(GetParam()); ++slack) {
      expectMatchesReference(problem, {.streamed = 1, .slack = slack});
      expectMatchesReference(problem, {.outputs = 2, .streamed = 1, .slack = slack});
      expectMatchesReference(problem, {.outputs = 2, .streamed = 2, .slack = slack});
      expectMatchesReference(problem, {.outputs = 2, .streamed = 2, .slack = slack, .skew = 1});
      expectMatchesReference(problem, {.streamed = 1, .slack = slack, .inPlace = true});
    }
  }
}

TEST_P(PairSum, HandlesLengthsThatAreCutIntoStrands) {
  for (size_t bytes : {8128, 8192, 8256, 20004}) {
    const Problem problem = pairOf(GetParam(), bytes / sizeOf(GetParam()));
    expectMatchesReference(problem);
    expectMatchesReference(problem, {.outputs = 2, .slack = 7, .skew = 1});
    expectMatchesReference(problem, {.outputs = 2, .slack = 3, .inPlace = true});
  }
}

void expectExactCopies(void (*copy)(std::byte*, const std::byte*, size_t),
                       std::initializer_list<size_t> sizes) {
  for (size_t size : sizes) {
    const Bytes contents = randomElements(DataType::kUint8, size, size);
    const GuardedBuffer from(contents, 0);
    onEveryTarget([&] {
      for (size_t slack = 0; slack <= 64; ++slack) {
        const GuardedBuffer to(Bytes(size), slack);
        copy(to.data(), from.data(), size);
        simd::fenceStreamedStores();
        EXPECT_TRUE(std::ranges::equal(to.bytes(), contents)) << size << " bytes, slack " << slack;
      }
    });
  }
}

TEST(Copy, CopiesExactlyItsRangeAtEveryAlignment) {
  expectExactCopies(simd::copy,
                    {0, 1, 15, 16, 17, 32, 33, 255, 256, 257, 2049, 12288, 12351, 40001});
}

TEST(StreamCopy, CopiesExactlyItsRangeAtEveryAlignment) {
  expectExactCopies(simd::streamCopy, {0, 1, 63, 64, 65, 127, 128, 129, 5000, 12288, 12351, 40001});
}

TEST(CopyAndRefill, MovesBothRangesExactlyAtEveryAlignment) {
  for (const size_t size : {0, 1, 63, 64, 129, 5000, 12351, 40001}) {
    const Bytes staged = randomElements(DataType::kUint8, size, 1);
    const Bytes next = randomElements(DataType::kUint8, size, 2);
    const GuardedBuffer from(next, 0);
    onEveryTarget([&] {
      for (size_t slack = 0; slack <= 64; ++slack) {
        const GuardedBuffer to(Bytes(size), slack), via(staged, slack / 2);
        simd::copyAndRefill(to.data(), via.data(), from.data(), size, slack % 3 == 0);
        simd::fenceStreamedStores();
        EXPECT_TRUE(std::ranges::equal(to.bytes(), staged)) << size << " bytes, slack " << slack;
        EXPECT_TRUE(std::ranges::equal(via.bytes(), next)) << size << " bytes, slack " << slack;
      }
    });
  }
}

TEST(Strands, CoverMostOfAPassAndKeepTheirPageOffsetsApart) {
  for (size_t lines = simd::kLeastStrandedLines; lines < 5000; ++lines) {
    const size_t strand = simd::strandLines(lines);
    ASSERT_LE(simd::kStrands * strand, lines);
    ASSERT_LT(lines - simd::kStrands * strand, 40);
    for (size_t apart = 1; apart < simd::kStrands; ++apart) {
      const size_t offset = apart * strand % simd::kPageLines;
      ASSERT_GE(std::min(offset, simd::kPageLines - offset), 6) << lines;
    }
  }
}

}  // namespace
}  // namespace hcomm::test
