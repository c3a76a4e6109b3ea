// Which algorithm a call gets, on machines other than this one.
#include "ops/selection.h"

#include <gtest/gtest.h>

namespace hcomm::ops {
namespace {

Machine machineOf(int ranks) {
  return {.ranks = ranks,
          .privateCacheBytes = kMiB,
          .sharedCacheBytes = 32 * kMiB,
          .stageBytes = 4 * kMiB};
}

Algorithm choiceInWindows(const Machine& machine, Collective collective, uint64_t bytes) {
  const Shape shape{Signature(collective, bytes, DataType::kUint8, ReduceOp::kSum, 0), bytes, false,
                    true, true};
  return choose(shape, Tuning(machine), {}).recipe.signature.algorithm();
}

TEST(Selection, ReadsWindowsOnceABlockOutgrowsItsOwnersCache) {
  Machine machine = machineOf(4);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, kMiB), Algorithm::kTwoShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 2 * kMiB), Algorithm::kDirect);
  machine.privateCacheBytes /= 2;
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, kMiB), Algorithm::kDirect);
}

TEST(Selection, ReadsWindowsSoonerWhenRanksShareCores) {
  Machine machine = machineOf(4);
  machine.crowded = true;
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 4 * kKiB), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 64 * kKiB), Algorithm::kDirect);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAlltoAll, 64 * kKiB), Algorithm::kDirect);
}

TEST(Selection, HasTwoDistantRanksStageWhatFitsTheirCaches) {
  Machine machine = machineOf(2);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllGather, 2 * kMiB), Algorithm::kDirect);
  machine.spansCaches = true;
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllGather, 2 * kMiB), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 4 * kMiB), Algorithm::kTwoShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 32 * kMiB), Algorithm::kDirect);
  // Its staging could not be traded.
  EXPECT_EQ(choiceInWindows(machine, Collective::kBroadcast, 2 * kMiB), Algorithm::kDirect);
}

}  // namespace
}  // namespace hcomm::ops
