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

TEST(Selection, StagesWindowsThatJustOutgrowTheCacheOfTwoRanks) {
  const Machine machine = machineOf(2);
  for (const uint64_t bytes : {8 * kMiB, 12 * kMiB, 24 * kMiB}) {
    const Algorithm expected = bytes == 12 * kMiB ? Algorithm::kOneShot : Algorithm::kDirect;
    EXPECT_EQ(choiceInWindows(machine, Collective::kAlltoAll, bytes / 2), expected);
    EXPECT_EQ(chooseForMessage({bytes, true}, Tuning(machine), {}), expected);
    EXPECT_EQ(choiceInWindows(machine, Collective::kBroadcast, bytes), Algorithm::kDirect);
  }
}

TEST(Selection, StagesAGatherOfTwoRanksAlthoughItLiesInWindows) {
  EXPECT_EQ(choiceInWindows(machineOf(2), Collective::kGather, kMiB), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machineOf(2), Collective::kGather, kGiB, true), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machineOf(2), Collective::kGather, kGiB), Algorithm::kDirect);
  EXPECT_EQ(choiceInWindows(machineOf(2), Collective::kScatter, kMiB), Algorithm::kDirect);
}

PlanKey keyOf(const Machine& machine, Collective collective, uint64_t bytes,
              bool farApart = false) {
  const Shape shape{.signature = Signature(collective, bytes, DataType::kUint8, ReduceOp::kSum, 0),
                    .bytes = bytes,
                    .farApart = farApart};
  return choose(shape, Tuning(machine), {}).planKey;
}

uint64_t chunkOf(const Machine& machine, Collective collective, uint64_t bytes) {
  return makePlan(keyOf(machine, collective, bytes), 0, Tuning(machine)).staging.chunkBytes;
}

TEST(Selection, StreamsOutputSoonerIfTheCacheIsAWholeSockets) {
  Machine machine = machineOf(2);
  EXPECT_FALSE(keyOf(machine, Collective::kBroadcast, 24 * kMiB - 1).streamed);
  EXPECT_TRUE(keyOf(machine, Collective::kBroadcast, 24 * kMiB).streamed);
  machine.socketWideCache = true;
  EXPECT_FALSE(keyOf(machine, Collective::kAllReduce, 8 * kMiB - 1).streamed);
  EXPECT_TRUE(keyOf(machine, Collective::kAllReduce, 8 * kMiB).streamed);
}

TEST(Selection, StreamsOutputSoonerIfAsMuchInputSharesItsCache) {
  const Machine machine = machineOf(2);
  EXPECT_FALSE(keyOf(machine, Collective::kAllReduce, 16 * kMiB - 1).streamed);
  EXPECT_TRUE(keyOf(machine, Collective::kAllReduce, 16 * kMiB).streamed);
  EXPECT_TRUE(keyOf(machine, Collective::kAlltoAll, 8 * kMiB).streamed);
  EXPECT_FALSE(keyOf(machine, Collective::kAllGather, 8 * kMiB).streamed);
  EXPECT_FALSE(keyOf(machine, Collective::kAllReduce, 24 * kMiB - 1, true).streamed);
  EXPECT_TRUE(keyOf(machine, Collective::kAllReduce, 24 * kMiB, true).streamed);
}

TEST(Selection, CyclesARootedCallOfTwoRanksThroughTwiceTheirL2) {
  Machine machine = machineOf(2);
  const auto staged = [&] {
    const PlanKey key = keyOf(machine, Collective::kBroadcast, kGiB);
    return makePlan(key, 0, Tuning(machine)).staging.bytesFor(kGiB);
  };
  EXPECT_EQ(staged(), 2 * machine.privateCacheBytes);
  machine.socketWideCache = true;
  EXPECT_EQ(staged(), 128 * kKiB);
}

TEST(Selection, GrowsARootedCallsChunksWithItsMessage) {
  const Machine machine = machineOf(2);
  EXPECT_EQ(chunkOf(machine, Collective::kBroadcast, kKiB), 4 * kKiB);
  EXPECT_EQ(chunkOf(machine, Collective::kBroadcast, 40 * kKiB), 16 * kKiB);
  EXPECT_EQ(chunkOf(machine, Collective::kBroadcast, kGiB), 32 * kKiB);
}

TEST(Selection, ShortensChunksWhileTheBuffersOnlyJustFitL2) {
  const Machine machine = machineOf(2);
  EXPECT_EQ(chunkOf(machine, Collective::kAllGather, 256 * kKiB), 512 * kKiB);
  EXPECT_EQ(chunkOf(machine, Collective::kAllGather, 512 * kKiB), 64 * kKiB);
  EXPECT_EQ(chunkOf(machine, Collective::kAllGather, kMiB), 512 * kKiB);
  EXPECT_EQ(chunkOf(machine, Collective::kAllReduce, 512 * kKiB), 64 * kKiB);
  EXPECT_EQ(chunkOf(machine, Collective::kAllReduce, kMiB), 512 * kKiB);
  // Its ranks' sizes differ, and their chunks must not.
  EXPECT_EQ(chunkOf(machine, Collective::kAlltoAllv, 512 * kKiB),
            chunkOf(machine, Collective::kAlltoAllv, kKiB));
}

TEST(Selection, GivesTwoRanksShorterChunksAndASoonerTwoShotIfTheCacheIsAWholeSockets) {
  Machine machine = machineOf(2);
  const auto choice = [&](uint64_t bytes) {
    return keyOf(machine, Collective::kAllReduce, bytes).signature.algorithm();
  };
  EXPECT_EQ(choice(39 * kKiB), Algorithm::kOneShot);
  EXPECT_EQ(choice(40 * kKiB), Algorithm::kTwoShot);
  machine.socketWideCache = true;
  EXPECT_EQ(choice(24 * kKiB), Algorithm::kTwoShot);
  EXPECT_EQ(chunkOf(machine, Collective::kAllReduce, kMiB), 128 * kKiB);
}

TEST(Selection, SharesOutTwoNarrowRowsOfTheFusedOperator) {
  const auto choice = [](uint64_t rows, DataType type) {
    constexpr uint64_t kRowBytes = 8 * kKiB;
    const Signature signature(Collective::kAllReduceAddRmsNorm, rows * kRowBytes / sizeOf(type),
                              type, ReduceOp::kSum, 0);
    const Shape shape{.signature = signature, .bytes = rows * kRowBytes, .rowBytes = kRowBytes};
    return choose(shape, Tuning(machineOf(2)), {}).planKey.signature.algorithm();
  };
  EXPECT_EQ(choice(2, DataType::kBfloat16), Algorithm::kTwoShot);
  EXPECT_EQ(choice(2, DataType::kFloat32), Algorithm::kOneShot);
}

TEST(Selection, ReadsWindowsSoonerWhenRanksShareCores) {
  Machine machine = machineOf(4);
  machine.oversubscribed = true;
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 4 * kKiB), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kReduce, 96 * kKiB), Algorithm::kDirect);
  for (const auto& [collective, from] : {std::pair(Collective::kAlltoAll, 32 * kKiB),
                                         {Collective::kScatter, 32 * kKiB},
                                         {Collective::kBroadcast, 128 * kKiB},
                                         {Collective::kAllGather, 128 * kKiB},
                                         {Collective::kGather, 512 * kKiB}}) {
    EXPECT_EQ(choiceInWindows(machine, collective, from - 1), Algorithm::kOneShot);
    EXPECT_EQ(choiceInWindows(machine, collective, from), Algorithm::kDirect);
  }
}

TEST(Selection, StagesPastTheCacheOnDistantSharedCoresUntilAllBuffersOutgrowIt) {
  Machine machine = machineOf(4);
  machine.oversubscribed = true;
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, kMiB), Algorithm::kDirect);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, kMiB, true), Algorithm::kTwoShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 6 * kMiB, true), Algorithm::kDirect);
  for (const Collective collective : {Collective::kScatter, Collective::kAlltoAll}) {
    EXPECT_EQ(choiceInWindows(machine, collective, kMiB, true), Algorithm::kOneShot);
    EXPECT_TRUE(keyOf(machine, collective, 8 * kKiB, true).streamedStaging);
    EXPECT_FALSE(keyOf(machine, collective, 7 * kKiB, true).streamedStaging);
    EXPECT_FALSE(keyOf(machine, collective, 8 * kKiB, false).streamedStaging);
  }
  machine.socketWideCache = true;
  EXPECT_FALSE(keyOf(machine, Collective::kScatter, 8 * kKiB, true).streamedStaging);
}

TEST(Selection, GivesAScatterOnSharedCoresTheChunksOfABroadcast) {
  Machine machine = machineOf(4);
  machine.oversubscribed = true;
  EXPECT_EQ(chunkOf(machine, Collective::kScatter, kMiB), 512 * kKiB);
  EXPECT_EQ(chunkOf(machine, Collective::kBroadcast, kMiB), 512 * kKiB);
  EXPECT_EQ(chunkOf(machine, Collective::kAlltoAll, kMiB), 128 * kKiB);
}

TEST(Selection, HasTwoDistantRanksStageWhatFitsTheirCaches) {
  const Machine machine = machineOf(2);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllGather, 2 * kMiB), Algorithm::kDirect);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllGather, 2 * kMiB, true), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 4 * kMiB, true), Algorithm::kTwoShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllReduce, 32 * kMiB, true), Algorithm::kDirect);
  EXPECT_EQ(choiceInWindows(machine, Collective::kAllGather, kGiB, true), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kBroadcast, 16 * kMiB, true), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kReduce, 4 * kMiB, true), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kBroadcast, 2 * kMiB), Algorithm::kDirect);
  EXPECT_EQ(choiceInWindows(machine, Collective::kBroadcast, 2 * kMiB, true), Algorithm::kOneShot);
}

TEST(Selection, StreamsStagingOnlyOneWayToADistantCore) {
  const Machine machine = machineOf(2);
  EXPECT_TRUE(keyOf(machine, Collective::kBroadcast, 64 * kKiB, true).streamedStaging);
  EXPECT_FALSE(keyOf(machine, Collective::kBroadcast, 64 * kKiB, false).streamedStaging);
  EXPECT_FALSE(keyOf(machine, Collective::kBroadcast, 256, true).streamedStaging);
  EXPECT_FALSE(keyOf(machine, Collective::kAllGather, 64 * kKiB, true).streamedStaging);
}

TEST(Selection, CopiesOnceOnlyBetweenNearCoresThatAreBothBusy) {
  Machine machine = machineOf(2);
  machine.singleCopy = machine.singleCopyPays = true;
  const auto choice = [&](Collective collective, bool farApart) {
    return keyOf(machine, collective, kMiB, farApart).signature.algorithm();
  };
  EXPECT_EQ(choice(Collective::kAlltoAll, false), Algorithm::kSingleCopy);
  EXPECT_EQ(choice(Collective::kScatter, false), Algorithm::kOneShot);
  EXPECT_EQ(choice(Collective::kAllGather, false), Algorithm::kOneShot);
  EXPECT_EQ(choice(Collective::kAlltoAll, true), Algorithm::kOneShot);
  EXPECT_EQ(choice(Collective::kBroadcast, false), Algorithm::kOneShot);

  const Tuning tuning(machine);
  MessageShape message{.bytes = 2 * kMiB};
  EXPECT_EQ(chooseForMessage(message, tuning, {}), Algorithm::kOneShot);
  message.senderAlsoReceives = true;
  EXPECT_EQ(chooseForMessage(message, tuning, {}), Algorithm::kSingleCopy);
  message.farApart = true;
  EXPECT_EQ(chooseForMessage(message, tuning, {}), Algorithm::kOneShot);
}

TEST(Selection, CopiesOnceSoonerWhenRanksShareCoresButStillStagesWhatGoesToAll) {
  Machine machine = machineOf(4);
  machine.singleCopy = machine.singleCopyPays = machine.oversubscribed = true;
  const auto choice = [&](Collective collective, uint64_t bytes) {
    return keyOf(machine, collective, bytes).signature.algorithm();
  };
  EXPECT_EQ(choice(Collective::kAlltoAll, 64 * kKiB), Algorithm::kOneShot);
  EXPECT_EQ(choice(Collective::kAlltoAll, 128 * kKiB), Algorithm::kSingleCopy);
  EXPECT_EQ(choice(Collective::kAlltoAll, kMiB), Algorithm::kOneShot);
  EXPECT_EQ(choice(Collective::kScatter, kMiB), Algorithm::kSingleCopy);
  EXPECT_EQ(choice(Collective::kBroadcast, kMiB), Algorithm::kOneShot);
}

TEST(Selection, CopiesOnceEvenSlowlyIfRanksShareCoresAndOutgrowTheCache) {
  Machine machine = machineOf(8);
  machine.singleCopy = machine.oversubscribed = true;
  const auto choice = [&](Collective collective, uint64_t bytes) {
    return keyOf(machine, collective, bytes).signature.algorithm();
  };
  EXPECT_EQ(choice(Collective::kScatter, 512 * kKiB), Algorithm::kOneShot);
  EXPECT_EQ(choice(Collective::kScatter, kMiB), Algorithm::kSingleCopy);
  EXPECT_EQ(choice(Collective::kAlltoAll, kMiB), Algorithm::kOneShot);

  const Tuning tuning(machine);
  MessageShape message{.bytes = 4 * kMiB};
  EXPECT_EQ(chooseForMessage(message, tuning, {}), Algorithm::kOneShot);
  message.senderAlsoReceives = true;
  EXPECT_EQ(chooseForMessage(message, tuning, {}), Algorithm::kSingleCopy);
  message.bytes /= 2;
  EXPECT_EQ(chooseForMessage(message, tuning, {}), Algorithm::kOneShot);
}

TEST(Selection, StagesOneWayMovesFromWindowsIfTheCacheIsAWholeSockets) {
  Machine machine = machineOf(2);
  EXPECT_EQ(choiceInWindows(machine, Collective::kScatter, kMiB), Algorithm::kDirect);
  machine.socketWideCache = true;
  EXPECT_EQ(choiceInWindows(machine, Collective::kScatter, kMiB), Algorithm::kOneShot);
  EXPECT_EQ(choiceInWindows(machine, Collective::kGather, 8 * kMiB), Algorithm::kDirect);
  EXPECT_EQ(choiceInWindows(machine, Collective::kReduce, kMiB), Algorithm::kDirect);
  EXPECT_EQ(chooseForMessage({255 * kKiB, true}, Tuning(machine), {}), Algorithm::kOneShot);
  EXPECT_EQ(chooseForMessage({256 * kKiB, true}, Tuning(machine), {}), Algorithm::kDirect);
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

TEST(Selection, ReadsARendezvousMessageFromItsWindowUnlessTheCoresAreDistant) {
  const Tuning tuning(machineOf(2));
  EXPECT_EQ(chooseForMessage({kMiB, true}, tuning, {}), Algorithm::kDirect);
  EXPECT_EQ(chooseForMessage({kMiB, false}, tuning, {}), Algorithm::kOneShot);
  EXPECT_EQ(chooseForMessage({kMiB, true, true}, tuning, {}), Algorithm::kOneShot);
  EXPECT_EQ(chooseForMessage({kGiB, true, true}, tuning, {}), Algorithm::kDirect);
  EXPECT_EQ(chooseForMessage({kMiB, true}, tuning, Algorithm::kOneShot), Algorithm::kOneShot);
  const MessageShape eager{.bytes = 256 * kKiB, .inWindow = true, .fitsCell = true};
  EXPECT_EQ(chooseForMessage(eager, tuning, {}), Algorithm::kOneShot);

  Machine crowded = machineOf(4);
  crowded.oversubscribed = true;
  EXPECT_EQ(chooseForMessage({kMiB, true}, Tuning(crowded), {}), Algorithm::kDirect);
  EXPECT_EQ(chooseForMessage({kMiB, true, true}, Tuning(crowded), {}), Algorithm::kOneShot);
  EXPECT_EQ(chooseForMessage({6 * kMiB, true, true}, Tuning(crowded), {}), Algorithm::kDirect);
  crowded.singleCopy = crowded.singleCopyPays = true;
  EXPECT_EQ(chooseForMessage({kMiB, false, true}, Tuning(crowded), {}), Algorithm::kSingleCopy);
  EXPECT_EQ(chooseForMessage({kMiB, true, true}, Tuning(crowded), {}), Algorithm::kDirect);
}

}  // namespace
}  // namespace hcomm::ops
