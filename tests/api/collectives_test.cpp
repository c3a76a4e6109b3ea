// Every collective, on every engine, against the scalar reference.
#include <set>
#include <tuple>

#include "ops/selection.h"
#include "support/collective_case.h"
#include "support/internals.h"
#include "support/sandbox.h"

namespace hcomm::test {
namespace {

class Collectives : public testing::TestWithParam<std::tuple<const char*, int>> {
 protected:
  static const char* engine() { return std::get<0>(GetParam()); }
  static int ranks() { return std::get<1>(GetParam()); }
};

using CollectivesAtFullSize = Collectives;

// Ranks that have a core each choose other algorithms and chunks, and wait differently.
class CollectivesOnOwnCores : public Collectives {
  const PretendManyCores cores_;
};
using CollectivesOnOwnCoresAtFullSize = CollectivesOnOwnCores;

// The counts of float32 up to `most` at which this communicator changes its Plan, or its Plan's
// chunk loop takes a second or third turn. They are found by asking, so they follow any retuning.
std::set<size_t> edgesOf(const Rank& self, Collective collective, bool inWindows,
                         std::optional<Algorithm> forced, size_t most) {
  const ops::Tuning& tuning = internals(self).planner().tuning();
  const auto stateAt = [&](size_t count) {
    const uint64_t signedCount = traitsOf(collective).irregular ? 0 : count;
    const ops::Shape shape{
        Signature(collective, signedCount, DataType::kFloat32, ReduceOp::kSum, 0),
        count * sizeof(float), false, inWindows, inWindows};
    const ops::Choice choice = ops::choose(shape, tuning, forced);
    const uint64_t chunk = ops::makePlan(choice.planKey, 0, tuning).staging.chunkBytes;
    const uint64_t block = traitsOf(collective).irregular ? shape.bytes : choice.bytes;
    return std::pair(choice.planKey, chunk == 0 ? 0 : std::min<uint64_t>(ceilDiv(block, chunk), 3));
  };
  std::set<size_t> counts{0};
  const std::function<void(size_t, size_t)> search = [&](size_t low, size_t high) {
    if (stateAt(low) == stateAt(high)) return;
    if (high == low + 1) return counts.insert({low, high});
    search(low, (low + high) / 2);
    search((low + high) / 2, high);
  };
  for (size_t low = 0; low < most; low = 2 * low + 1) search(low, std::min(2 * low + 1, most));
  return counts;
}

struct Sweep {
  const char* engine;
  size_t mostBytes;  // Of the larger buffer.
  bool inWindows;
  std::optional<Algorithm> forced;
};

// Adds the algorithms that ran to `seen`.
void sweepEdges(const Rank& self, const Sweep& sweep, std::set<std::string>& seen) {
  const size_t arena = sweep.mostBytes + 4 * kKiB;
  CollectiveCase testCase;
  if (sweep.inWindows) {
    testCase.inputArena = registeredArena(self, arena);
    testCase.outputArena = registeredArena(self, arena);
  }
  for (const Collective collective : kCollectives) {
    const CollectiveTraits& traits = traitsOf(collective);
    const size_t blocks = traits.splitInput || traits.splitOutput ? self.ranks : 1;
    const size_t most = sweep.mostBytes / sizeof(float) / blocks;
    std::set<size_t> counts = edgesOf(self, collective, sweep.inWindows, sweep.forced, most);
    counts.insert(most - 1);
    testCase.collective = collective;
    for (const size_t count : counts) {
      testCase.count = count;
      for (const bool inPlace : {false, true}) {
        testCase.inPlace = inPlace;
        testCase.root = static_cast<int>(++testCase.seed / 2 % self.ranks);
        ASSERT_TRUE(passes(self, testCase));
        ASSERT_EQ(self.lastEngine(), sweep.engine);
        seen.insert(self.lastAlgorithm());
      }
    }
  }
}

TEST_P(Collectives, MatchTheReferenceAroundEverySmallThresholdAndChunkBoundary) {
  runRanks({.ranks = ranks(), .engine = engine(), .stagingBytes = 32 * kKiB}, [](Rank& self) {
    std::set<std::string> seen;
    sweepEdges(self, {engine(), 80 * kKiB, false}, seen);
    EXPECT_THAT(seen, testing::IsSupersetOf({"BARRIER", "INLINE", "ONE_SHOT"}));
  });
}

TEST_P(Collectives, MatchTheReferenceUnderEachAlgorithmForLargeMessages) {
  for (const Algorithm algorithm :
       {Algorithm::kDirect, Algorithm::kDirectRead, Algorithm::kSingleCopy, Algorithm::kTwoShot}) {
    const char* name = nameOf(algorithm).data();
    SCOPED_TRACE(name);
    runRanks({ranks(), engine(), name, 32 * kKiB}, [&](Rank& self) {
      const bool pulls = algorithm == Algorithm::kSingleCopy;
      const bool available =
          self.ranks > 1 && (!pulls || internals(self).planner().tuning().machine.singleCopy);
      std::set<std::string> seen;
      sweepEdges(self, {engine(), 80 * kKiB, algorithm <= Algorithm::kDirectRead, algorithm}, seen);
      EXPECT_EQ(seen.contains(name), available);
    });
  }
}

TEST_P(Collectives, ReduceEveryTypeWithEveryOperator) {
  runRanks({.ranks = ranks(), .engine = engine()}, [](Rank& self) {
    constexpr std::array kReductions{Collective::kAllReduce, Collective::kReduceScatter,
                                     Collective::kReduce, Collective::kReduceScatterv};
    constexpr std::array<size_t, 3> kCounts{3, 100, 9001};
    CollectiveCase testCase;
    for (size_t type = 0; type < kTypeTraits.size(); ++type) {
      for (size_t op = 0; op < kReduceOpNames.size(); ++op) {
        testCase.type = static_cast<DataType>(type);
        testCase.op = static_cast<ReduceOp>(op);
        if (!appliesTo(testCase.op, testCase.type)) continue;
        testCase.collective = kReductions[++testCase.seed % kReductions.size()];
        testCase.count = kCounts[testCase.seed % kCounts.size()];
        testCase.inPlace = testCase.seed % 5 < 2;
        ASSERT_TRUE(passes(self, testCase));
      }
    }
  });
}

TEST_P(Collectives, BarrierHoldsEveryRankUntilAllHaveReachedIt) {
  const Latch reached;
  runRanks({.ranks = ranks(), .engine = engine()}, [&](Rank& self) {
    for (int round = 1; round <= 20; ++round) {
      if (round % self.ranks == self.rank) usleep(500);
      reached.arrive();
      ASSERT_OK(hcommBarrier(self.comm, nullptr));
      ASSERT_GE(reached.arrivals(), round * self.ranks);
    }
    EXPECT_EQ(self.lastEngine(), engine());
  });
}

TEST_P(CollectivesOnOwnCores, MatchTheReferenceAroundEverySmallThresholdAndChunkBoundary) {
  for (const bool inWindows : {false, true}) {
    runRanks({.ranks = ranks(), .engine = engine(), .stagingBytes = 32 * kKiB}, [&](Rank& self) {
      ASSERT_FALSE(internals(self).planner().tuning().machine.oversubscribed);
      std::set<std::string> seen;
      sweepEdges(self, {engine(), 80 * kKiB, inWindows}, seen);
      EXPECT_THAT(seen, testing::IsSupersetOf({"INLINE", "ONE_SHOT", "TWO_SHOT"}));
    });
  }
}

void sweepAtFullSize(int ranks, const char* engine) {
  for (const bool inWindows : {false, true}) {
    runRanks({.ranks = ranks, .engine = engine}, [&](Rank& self) {
      const ops::Tuning& tuning = internals(self).planner().tuning();
      const uint64_t highest = std::max({tuning.streamedFrom, tuning.directFrom * self.ranks,
                                         tuning.singleCopyTo * std::min(self.ranks, 4)});
      std::set<std::string> seen;
      sweepEdges(self, {engine, highest + 64 * kKiB, inWindows}, seen);
      EXPECT_EQ(seen.contains("DIRECT"), inWindows && self.ranks > 1);
    });
  }
}

TEST_P(CollectivesAtFullSize, MatchTheReferenceAroundEveryThresholdAndChunkBoundary) {
  sweepAtFullSize(ranks(), engine());
}

TEST_P(CollectivesOnOwnCoresAtFullSize, MatchTheReferenceAroundEveryThresholdAndChunkBoundary) {
  sweepAtFullSize(ranks(), engine());
}

std::string nameOfCase(const testing::TestParamInfo<Collectives::ParamType>& info) {
  return std::string(std::get<0>(info.param)) + "_" + std::to_string(std::get<1>(info.param));
}

const auto kEveryEngineAndSize =
    testing::Combine(testing::ValuesIn(kEngines), testing::Values(1, 2, 3, 4, 5, 8, 17));

INSTANTIATE_TEST_SUITE_P(Quick, Collectives, kEveryEngineAndSize, nameOfCase);
INSTANTIATE_TEST_SUITE_P(Long, CollectivesAtFullSize, kEveryEngineAndSize, nameOfCase);

const auto kEveryEngineAndAFewRanks =
    testing::Combine(testing::ValuesIn(kEngines), testing::Values(3, 4));

INSTANTIATE_TEST_SUITE_P(Quick, CollectivesOnOwnCores, kEveryEngineAndAFewRanks, nameOfCase);
INSTANTIATE_TEST_SUITE_P(Long, CollectivesOnOwnCoresAtFullSize, kEveryEngineAndAFewRanks,
                         nameOfCase);

}  // namespace
}  // namespace hcomm::test
