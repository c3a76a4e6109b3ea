// Each test breaks a real algorithm's Plans in one way, and expects the checker to name the fault.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "checker/checker.h"
#include "matrix/launch_builder.h"
#include "ops/plan_editor.h"
#include "plan/builder.h"

namespace hcomm::inspect {
namespace {

using namespace plan;
using testing::HasSubstr;

constexpr int kRanks = 3;
constexpr Case kOneShot{Collective::kAllReduce, Algorithm::kOneShot, 100};
constexpr Case kDirect{Collective::kAllReduce, Algorithm::kDirect, 100};
constexpr Case kPull{Collective::kAllGather, Algorithm::kDirect, 100};
constexpr Case kGather{Collective::kAllGather, Algorithm::kOneShot, 100};
constexpr Case kListed{Collective::kAlltoAllv, Algorithm::kOneShot, 100};

class BrokenPlans : public testing::Test, protected PlanEditor {
 protected:
  // Starts from Plans that pass, so that a fault can only come from the test's change.
  void start(const Case& given) {
    edit(builder_.make(given).value());
    EXPECT_FALSE(Checker(builder_.system()).check(call_));
  }

  Fault expectFault(FaultKind kind) {
    Fault fault = Checker(builder_.system()).check(call_).value();
    EXPECT_EQ(fault.kind, kind) << fault.describe();
    return fault;
  }

  LaunchBuilder builder_{kRanks, 4 * kKiB};
};

TEST_F(BrokenPlans, AMissingWaitIsARace) {
  start({Collective::kAllReduce, Algorithm::kTwoShot, 48});
  remove<Wait>(1, 1);
  const Fault fault = expectFault(FaultKind::kRace);
  EXPECT_EQ(fault.describe(),
            fmt::format("race: rank 0 writes and rank 1 reads, with no round between them\n"
                        "  in bytes [0, 64) of rank 1's staging\n"
                        "  at rank 0, call 1, step {} (Reduce)\n"
                        "  at rank 1, call 1, step {} (Copy)",
                        indexOf<Reduce>(0), indexOf<Copy>(1, 3)));
}

TEST_F(BrokenPlans, AMissingFirstWaitDisturbsThePeers) {
  start(kOneShot);
  remove<Wait>(2);
  EXPECT_EQ(expectFault(FaultKind::kNotRestartable).sites.at(0).step, indexOf<Reduce>(2));
}

TEST_F(BrokenPlans, ASlotReusedEarlyIsARace) {
  start({Collective::kAllReduce, Algorithm::kOneShot, 2000});
  for (Plan& plan : plans_) {
    for (Step& each : plan.steps) {
      auto* compute = std::get_if<Compute>(&each);
      if (compute != nullptr && compute->op == Alu::kAnd) compute->b = 0;  // Always the first half.
    }
  }
  const Fault fault = expectFault(FaultKind::kRace);
  EXPECT_EQ(fault.extent, (Extent{Region::kStage, 0, 0, plans_[0].staging.chunkBytes}));
  EXPECT_THAT(fault.describe(), HasSubstr("rank 0 writes and rank 1 reads"));
}

TEST_F(BrokenPlans, ADirectoryReusedEarlyIsARace) {
  start({.collective = Collective::kBatchAlltoAllv,
         .algorithm = Algorithm::kOneShot,
         .count = 9,
         .exchanges = 2});
  for (int rank = 0; rank < kRanks; ++rank) {
    remove<Signal>(rank, 2);
    remove<Wait>(rank, 2);
  }
  EXPECT_EQ(expectFault(FaultKind::kRace).sites.at(0).action, "Store");
}

TEST_F(BrokenPlans, AWordLoadedTooEarlyIsBlamedOnTheRace) {
  start(kOneShot);
  plans_[0].steps.emplace_back(Load{kArguments, payloadOf(1)});
  plans_[1].steps.emplace_back(Store{payloadOf(1), 7});
  EXPECT_EQ(expectFault(FaultKind::kRace).extent, (Extent{Region::kPayload, 1, 0, kWord}));
}

TEST_F(BrokenPlans, AMissingClosingRoundRacesWithTheUser) {
  start(kPull);
  for (int rank = 0; rank < kRanks; ++rank) {
    remove<Signal>(rank, 1);
    remove<Wait>(rank, 1);
  }
  const Fault fault = expectFault(FaultKind::kRace);
  EXPECT_EQ(fault.extent, (Extent{Region::kInput, 0, 0, 400}));
  EXPECT_THAT(fault.describe(), HasSubstr("rank 0, call 1, the user, just after the call"));
}

TEST_F(BrokenPlans, CallsThatShareABufferHalfRace) {
  SystemModel system = builder_.system();
  system.halves = 1;
  Checker checker(system);
  ASSERT_FALSE(checker.check(builder_.make(kOneShot).value()));
  const Call next = builder_.make({Collective::kAllReduce, Algorithm::kTwoShot, 100}).value();
  const Fault fault = checker.check(next).value();
  EXPECT_EQ(fault.kind, FaultKind::kRace);
  EXPECT_EQ(fault.sites.at(0).call, 1);
  EXPECT_EQ(fault.sites.at(1).call, 2);
}

TEST_F(BrokenPlans, ACreditThatComesOneChunkEarlyIsARace) {
  start({Collective::kBroadcast, Algorithm::kPipeline, 9000, DataType::kUint8});
  --step<Wait>(0, 1).ahead;
  EXPECT_THAT(expectFault(FaultKind::kRace).describe(), HasSubstr("rank 0's staging"));
}

TEST_F(BrokenPlans, AChainWhoseFirstRankWaitsForItsOwnChunkIsADeadlock) {
  start({Collective::kAllReduce, Algorithm::kChain, 100});
  step<Wait>(0, 1).ahead = 1;
  EXPECT_THAT(expectFault(FaultKind::kDeadlock).detail, HasSubstr("rank 2 waits after round 1"));
}

TEST_F(BrokenPlans, ATreeMustPassOnThatAllHaveOpenedTheCall) {
  start({Collective::kBarrier, Algorithm::kTree});
  step<Wait>(1).ahead = 0;
  step<Wait>(0).peers = listOf(0, {1});
  expectFault(FaultKind::kUnheard);
}

TEST_F(BrokenPlans, AnExtraRoundIsADeadlock) {
  start(kOneShot);
  plans_[1].steps.insert(plans_[1].steps.end(), {Signal{}, Wait{}});
  const Fault fault = expectFault(FaultKind::kDeadlock);
  EXPECT_EQ(fault.detail, "rank 1 waits for round 2, but rank 0 ends after round 1");
  EXPECT_EQ(fault.sites.at(0).step, indexOf<Wait>(1, 1));
}

TEST_F(BrokenPlans, AWaitBeforeTheFirstSignalIsADeadlock) {
  start(kOneShot);
  for (int rank = 0; rank < kRanks; ++rank) insert(rank, 0, Wait{});
  expectFault(FaultKind::kDeadlock);
}

TEST_F(BrokenPlans, AnUnansweredSignalIsAnOpenRound) {
  start(kOneShot);
  plans_[2].steps.emplace_back(Signal{});
  EXPECT_EQ(expectFault(FaultKind::kOpenRound).sites.at(0).rank, 2);
}

TEST_F(BrokenPlans, AReaderThatDoesNotSeeTheOwnersFlagAgainIsAnOpenRound) {
  constexpr Case kBroadcast{Collective::kBroadcast, Algorithm::kDirect, 100};
  start(kBroadcast);
  remove<Wait>(1, 1);
  EXPECT_THAT(expectFault(FaultKind::kOpenRound).detail, HasSubstr("reads rank 0's input"));
  start(kBroadcast);
  plans_[1].peerLists = {{2}};
  expectFault(FaultKind::kOpenRound);
  start(kBroadcast);
  step<Wait>(1, 1).ahead = -2;  // A withdrawn flag would pass.
  expectFault(FaultKind::kOpenRound);
}

TEST_F(BrokenPlans, AReaderMayNotPassOnWhatItsPeerCanStillWithdraw) {
  start({Collective::kBroadcast, Algorithm::kDirect, 4});
  step<Copy>(1).to = payloadOf(1);
  EXPECT_THAT(expectFault(FaultKind::kMalformed).detail, HasSubstr("may yet withdraw"));
}

TEST_F(BrokenPlans, APlanThatNamesPeersMayNotWriteToThem) {
  start(kDirect);
  plans_[1].peerLists = {{0, 2}};
  expectFault(FaultKind::kMalformed);
}

TEST_F(BrokenPlans, ACallNeedsARound) {
  start({Collective::kBarrier, Algorithm::kBarrier});
  for (Plan& plan : plans_) plan.steps.clear();
  expectFault(FaultKind::kOpenRound);
}

TEST_F(BrokenPlans, AWrongOffsetIsAWrongResult) {
  start(kGather);
  step<Copy>(1, 2).from.offset.constant += 4;
  const Fault fault = expectFault(FaultKind::kWrongResult);
  EXPECT_EQ(fault.detail, "found rank 2's input at 4, expected rank 2's input at 0");
  EXPECT_EQ(fault.extent, (Extent{Region::kOutput, 1, 800, 1196}));
  EXPECT_EQ(fault.sites.at(0).step, indexOf<Copy>(1, 2));
}

TEST_F(BrokenPlans, AWrongSourceOrderIsAWrongResult) {
  start(kOneShot);
  std::swap(step<Reduce>(2).sources[1], step<Reduce>(2).sources[2]);
  const Fault fault = expectFault(FaultKind::kWrongResult);
  EXPECT_EQ(fault.detail,
            "operand 1 of the fold is rank 2's input at 0, expected rank 1's input at 0");
  EXPECT_EQ(fault.extent, (Extent{Region::kOutput, 2, 0, 400}));
  EXPECT_EQ(fault.sites.at(0).step, indexOf<Reduce>(2));
}

TEST_F(BrokenPlans, AWrongResultIsBlamedOnTheLastStepToWriteIt) {
  start(kGather);
  plans_[1].steps.insert(plans_[1].steps.end(),
                         {Store{{Region::kOutput, 0, 8}, 7}, Store{{Region::kOutput, 0, 8}, 7},
                          Store{{Region::kOutput, 0, 16}, 7}});
  EXPECT_EQ(expectFault(FaultKind::kWrongResult).sites.at(0).step, plans_[1].steps.size() - 2);

  // Rank 1 reduces the second block, and writes it to rank 0's output.
  start(kDirect);
  std::swap(step<Reduce>(1).sources[1], step<Reduce>(1).sources[2]);
  const Fault fault = expectFault(FaultKind::kWrongResult);
  EXPECT_EQ(fault.extent.value().owner, 0);
  EXPECT_EQ(fault.sites.at(0).describe(),
            fmt::format("rank 1, call 1, step {} (Reduce)", indexOf<Reduce>(1)));
}

TEST_F(BrokenPlans, AMissingCopyLeavesTheOldOutput) {
  start(kGather);
  remove<Copy>(0, 1);
  EXPECT_THAT(expectFault(FaultKind::kWrongResult).describe(), HasSubstr("no step writes them"));
}

TEST_F(BrokenPlans, WhatAnEarlierCallStagedIsNotThisCallsData) {
  start(kGather);
  Checker checker(builder_.system());
  ASSERT_FALSE(checker.check(call_));
  ASSERT_FALSE(checker.check(call_));
  remove<Copy>(0);
  EXPECT_THAT(checker.check(call_).value().detail, HasSubstr("what call 1 left behind"));
}

TEST_F(BrokenPlans, AGapBetweenPartsMustNotChange) {
  Case scattered = kListed;
  scattered.parts = Parts::kScattered;
  start(scattered);
  plans_[0].steps.emplace_back(Store{output(), 7});
  const Fault fault = expectFault(FaultKind::kWrongResult);
  EXPECT_EQ(fault.detail, "found the word 7, expected rank 0's old output at 0");
}

TEST_F(BrokenPlans, EveryRegionHasBounds) {
  const auto expectOverrun = [&](Region region, uint64_t length) {
    start(kOneShot);
    plans_[1].steps.emplace_back(Load{kArguments, {region, 1, length}});
    EXPECT_EQ(expectFault(FaultKind::kOutOfBounds).extent,
              (Extent{region, 1, length, length + kWord}));
  };
  expectOverrun(Region::kInput, 400);
  expectOverrun(Region::kOutput, 400);
  expectOverrun(Region::kTable, 0);
  expectOverrun(Region::kPayload, 56);
  expectOverrun(Region::kStage, 448);
}

TEST_F(BrokenPlans, ANegativeOffsetIsOutOfBounds) {
  start(kOneShot);
  step<Copy>(0).from.offset.constant -= 4;
  expectFault(FaultKind::kOutOfBounds);
}

TEST_F(BrokenPlans, StagingMustFitTheLayout) {
  start(kOneShot);
  call_[0].launch.stageBytes = builder_.stageBytes() + 1;
  EXPECT_THAT(expectFault(FaultKind::kOutOfBounds).detail, HasSubstr("layout"));
}

TEST_F(BrokenPlans, TheInputStaysWholeUntilTheFirstWait) {
  Case inPlace = kOneShot;
  inPlace.inPlace = true;
  start(inPlace);
  insert(0, indexOf<Wait>(0), Store{output(), 0});
  EXPECT_THAT(expectFault(FaultKind::kNotRestartable).detail, HasSubstr("input is overwritten"));
}

TEST_F(BrokenPlans, WritesToPeersMustBeDeclared) {
  start(kDirect);
  plans_[1].writesPeers = false;
  EXPECT_EQ(expectFault(FaultKind::kPeerWrite).extent.value().owner, 1);
}

TEST_F(BrokenPlans, WritesToPeersMustPrecedeTheSecondSignal) {
  start(kDirect);
  for (int rank = 0; rank < kRanks; ++rank) insert(rank, indexOf<Reduce>(rank), Signal{});
  EXPECT_THAT(expectFault(FaultKind::kPeerWrite).detail, HasSubstr("second Signal"));
}

TEST_F(BrokenPlans, WritesPeersMustNotBeSetInVain) {
  start(kPull);
  plans_[0].writesPeers = true;
  expectFault(FaultKind::kPeerWrite);
}

TEST_F(BrokenPlans, APeersBufferNeedsItsWindowOffset) {
  start(kDirect);
  step<Store>(2, 1).value = Value::in(kInputWindowOffset);
  EXPECT_EQ(expectFault(FaultKind::kWrongWord).extent, (Extent{Region::kPayload, 2, 8, 16}));
}

TEST_F(BrokenPlans, PreMulSumNeedsEveryFactor) {
  Case scaled = kOneShot;
  scaled.op = ReduceOp::kPreMulSum;
  start(scaled);
  remove<Store>(1);
  EXPECT_EQ(expectFault(FaultKind::kWrongWord).extent, (Extent{Region::kPayload, 1, 48, 56}));
}

TEST_F(BrokenPlans, AWrongDirectoryEntryIsADisagreement) {
  start(kListed);
  step<Store>(0, 1).value.constant += 4;
  EXPECT_THAT(expectFault(FaultKind::kDisagreement).detail, HasSubstr("404 bytes"));
}

TEST_F(BrokenPlans, ACopyMustNotOverlapItself) {
  start(kOneShot);
  plans_[0].steps.emplace_back(Copy{output(), {Region::kOutput, 0, 4}, 8, false});
  expectFault(FaultKind::kOverlap);
}

TEST_F(BrokenPlans, WhatNoEngineCouldRunIsMalformed) {
  const std::vector<Step> malformed{EndLoop{},
                                    Loop{kArguments, 0, 1, 1},
                                    Loop{kArguments, 0, 1, 0},
                                    Compute{kBytes, Alu::kAdd, 0, 0},
                                    Store{output(), Value::in(kMaxRegisters - 1)},
                                    Store{callTable(), 0},
                                    Reduce{{input()}, {output()}, 4, 0},
                                    Reduce{{input(), input(), input()}, {output()}, 6, 0}};
  for (const Step& added : malformed) {
    start(kOneShot);
    plans_[0].steps.push_back(added);
    expectFault(FaultKind::kMalformed);
  }
}

constexpr Case kDoubling{Collective::kAllReduce, Algorithm::kDoubling, 100, DataType::kFloat16};
constexpr Case kRing{Collective::kReduceScatter, Algorithm::kRing, 16, DataType::kFloat16};

// Ranks 0 and 1 are on one host, and 2 and 3 on the other.
class BrokenPlansAcrossHosts : public testing::Test, protected PlanEditor {
 protected:
  void start(const Case& given) {
    edit(builder_.make(given).value());
    EXPECT_FALSE(Checker(builder_.system()).check(call_));
  }

  void expectFault(FaultKind kind, const std::string& words) {
    const Fault fault = Checker(builder_.system()).check(call_).value();
    EXPECT_EQ(fault.kind, kind) << fault.describe();
    EXPECT_THAT(fault.describe(), HasSubstr(words));
  }

  LaunchBuilder builder_{RankMap(Setting{"--hosts", "2+2"}), 64 * kKiB};
};

TEST_F(BrokenPlansAcrossHosts, AMissingPutLeavesTheOtherHostWithoutData) {
  start(kGather);
  remove<Put>(0);
  expectFault(FaultKind::kWrongResult, "found memory that nothing wrote, expected rank 0's input");
  start(kDoubling);
  remove<Put>(0);
  expectFault(FaultKind::kWrongResult, "rank 0's staging on host 1");
}

TEST_F(BrokenPlansAcrossHosts, APartialIsPutInTheAccumulatorType) {
  start(kDoubling);
  step<Put>(0).bytes = 200;
  expectFault(FaultKind::kWrongResult, "no ReducePartial of this call has written there");
}

TEST_F(BrokenPlansAcrossHosts, APutNeedsASignalToItsPeer) {
  start(kDoubling);
  step<Signal>(0, 1).gateways = listOf(0, {});
  expectFault(FaultKind::kUntold, "rank 0 puts to rank 2, but its next Signal does not go there");
}

TEST_F(BrokenPlansAcrossHosts, AWaitNeedsASignalToItsHost) {
  start({Collective::kBarrier, Algorithm::kBarrier});
  step<Signal>(1).gateways = listOf(1, {});
  expectFault(FaultKind::kUntold, "rank 2 waits for rank 1, which does not tell host 1 of round 1");
}

TEST_F(BrokenPlansAcrossHosts, OnlyAGatewayMayBeSignalled) {
  start(kDoubling);
  step<Signal>(0, 1).gateways = listOf(0, {3});
  expectFault(FaultKind::kMalformed, "no gateway of rank 0");
}

TEST_F(BrokenPlansAcrossHosts, AWaitForTooFewRanksIsARace) {
  start(kRing);
  step<Wait>(2, 1).peers = listOf(2, {1});
  expectFault(FaultKind::kRace, "rank 0 writes and rank 2 reads");
}

TEST_F(BrokenPlansAcrossHosts, EveryRankMustBeKnownToHaveStarted) {
  start({Collective::kBarrier, Algorithm::kBarrier});
  step<Wait>(1).peers = listOf(1, {0, 2});
  expectFault(FaultKind::kUnheard, "rank 1 finishes without having heard that rank 3");
}

TEST_F(BrokenPlansAcrossHosts, ASourceStaysUntilTheWait) {
  start(kGather);
  const Step restaging = step<Copy>(0);
  insert(0, indexOf<Put>(0) + 1, Store{stageOf(0), 0});
  insert(0, indexOf<Put>(0) + 2, restaging);
  expectFault(FaultKind::kRace, "rank 0 reads and rank 0 writes");
}

TEST_F(BrokenPlansAcrossHosts, APartialFoldedTwiceIsAWrongResult) {
  start(kDoubling);
  std::vector<Address>& partials = step<ReducePartial>(2, 1).partials;
  partials.at(1) = partials.at(0);
  expectFault(FaultKind::kWrongResult, "operand 2 of the fold is a partial");
}

TEST_F(BrokenPlansAcrossHosts, EveryRankFoldsInOneOrder) {
  start(kDoubling);
  std::ranges::reverse(step<ReducePartial>(2, 1).partials);
  expectFault(FaultKind::kWrongResult, "operand 0 of the fold is rank 2's input");
}

TEST_F(BrokenPlansAcrossHosts, AFactorBelongsToItsSource) {
  Case weighted = kRing;
  weighted.op = ReduceOp::kPreMulSum;
  start(weighted);
  std::ranges::reverse(step<ReducePartial>(0).sources);
  expectFault(FaultKind::kWrongWord, "not rank 1's factor");
}

TEST_F(BrokenPlansAcrossHosts, ADistantBufferIsOutOfBounds) {
  start(kGather);
  insert(0, plans_[0].steps.size(), Copy{output(), {Region::kPeerInput, 2}, 4, false});
  expectFault(FaultKind::kOutOfBounds, "the buffer is on another host");
}

}  // namespace
}  // namespace hcomm::inspect
