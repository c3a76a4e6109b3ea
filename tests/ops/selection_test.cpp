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

Algorithm choiceInWindows(const Machine& machine, Collective collective, uint64_t bytes,
                          bool farApart = false) {
  const Shape shape{Signature(collective, bytes, DataType::kUint8, ReduceOp::kSum, 0),
                    bytes,
                    false,
                    true,
                    true,
                    farApart};
  return choose(shape, Tuning(machine), {}).planKey.signature.algorithm();
}

TEST(Selection, ReadsWindowsOnceBlocksOutgrowTheirOwnersCache) {
  Machine machine = machineOf(4);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 512 * kKiB), Algorithm::kTwoShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, kMiB), Algorithm::kDirect);
  machine.privateCacheBytes /= 2;
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 512 * kKiB), Algorithm::kDirect);
}

TEST(Selection, ReadsWindowsSoonerWhenRanksShareCores) {
  Machine machine = machineOf(4);
  machine.oversubscribed = true;
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 4 * kKiB), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 64 * kKiB), Algorithm::kDirect);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAlltoAll, 64 * kKiB), Algorithm::kDirect);
}

TEST(Selection, HasTwoDistantRanksStageWhatFitsTheirCaches) {
  const Machine machine = machineOf(2);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllGather, 2 * kMiB), Algorithm::kDirect);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllGather, 2 * kMiB, true), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 4 * kMiB, true), Algorithm::kTwoShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 32 * kMiB, true), Algorithm::kDirect);
  EXPECT_EQ(choiceInWindows(machine, Collective::kReduce, 4 * kMiB, true), Algorithm::kTwoShot);
  // A Broadcast cannot swap staging buffers.
  EXPECT_EQ(choiceInWindows(machine, Collective::kBroadcast, 2 * kMiB, true), Algorithm::kDirect);
}

TEST(Selection, ReducesInPlaceInWindowsSoonerAndAtAnyDistance) {
  const Tuning tuning(machineOf(2));
  const Shape shape{.signature = Signature(Collective::kAllReduce, 64 * kKiB, {}, {}, 0),
                    .bytes = 64 * kKiB,
                    .inPlace = true,
                    .inputInWindow = true,
                    .outputInWindow = true,
                    .farApart = true};
  EXPECT_EQ(choose(shape, tuning, {}).planKey.signature.algorithm(), Algorithm::kDirect);
  EXPECT_LE(tuning.windowsMatterFrom(), shape.bytes);
}

TEST(Selection, ReadsEveryRendezvousMessageFromItsWindow) {
  const Tuning tuning(machineOf(2));
  EXPECT_EQ(chooseForMessage(33 * kKiB, true, tuning, {}), Algorithm::kDirect);
  EXPECT_EQ(chooseForMessage(33 * kKiB, false, tuning, {}), Algorithm::kOneShot);
  EXPECT_EQ(chooseForMessage(kMiB, true, tuning, Algorithm::kOneShot), Algorithm::kOneShot);
}

}  // namespace
}  // namespace hcomm::ops
