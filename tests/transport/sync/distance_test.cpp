// How two ranks judge the distance between their cores, and what comes of disagreeing.
#include "transport/sync/distance.h"

#include <sched.h>

#include "core/processor.h"
#include "support/collective_case.h"
#include "support/internals.h"
#include "support/sandbox.h"
#include "transport/sync/pretended_load.h"

namespace hcomm::test {
namespace {

constexpr std::chrono::nanoseconds kNearLoad(20);
constexpr std::chrono::nanoseconds kFarLoad(200);

void convince(transport::Distance& distance, bool far) {
  for (int sample = 0; sample < 3; ++sample) distance.note(far ? kFarLoad : kNearLoad);
}

void keepToOneCore() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
}

TEST(Distance, ChangesOnlyAfterSeveralSamplesInARow) {
  transport::Distance distance;
  for (const auto load : {kFarLoad, kFarLoad, kNearLoad, kFarLoad, kFarLoad}) {
    distance.note(load);
    EXPECT_FALSE(distance.isFar());
  }
  distance.note(kFarLoad);
  EXPECT_TRUE(distance.isFar());
  distance.note(kNearLoad);
  EXPECT_TRUE(distance.isFar());
  convince(distance, false);
  EXPECT_FALSE(distance.isFar());
}

TEST(Distance, GivesLittleWeightToHitsInItsOwnCache) {
  constexpr std::chrono::nanoseconds kHit(2);
  transport::Distance distance;
  for (const auto load : {kFarLoad, kHit, kFarLoad, kHit, kFarLoad, kFarLoad}) distance.note(load);
  for (int sample = 0; sample < 12; ++sample) {
    EXPECT_TRUE(distance.isFar());
    distance.note(kHit);
  }
  EXPECT_FALSE(distance.isFar());
}

TEST(Distance, StaysAsItIsWhileLoadsAreInBetween) {
  for (const bool far : {false, true}) {
    transport::Distance distance;
    distance.assume(far);
    const auto [toStayFar, toBecomeFar] = transport::Distance::limits();
    for (int sample = 0; sample < 9; ++sample) distance.note((toStayFar + toBecomeFar) / 2);
    EXPECT_EQ(distance.isFar(), far);
  }
}

TEST(Distance, RanksReadWindowsOnlyIfBothFindEachOtherNear) {
  runRanks({}, [](Rank& self) {
    const ops::Tuning& tuning = internals(self).planner().tuning();
    CollectiveCase testCase{.count = tuning.directCutFrom / sizeof(float)};
    testCase.inputArena = registeredArena(self, arenaBytes(testCase, self.ranks));
    testCase.outputArena = registeredArena(self, arenaBytes(testCase, self.ranks));
    for (const int finders : {0, 1, 2}) {
      convince(internals(self).devComm().flags.distance(), self.rank < finders);
      const uint64_t retries = self.counter("retries");
      ASSERT_TRUE(passes(self, testCase));
      const int heeded = tuning.machine.oversubscribed ? 0 : finders;
      EXPECT_EQ(self.lastAlgorithm(), heeded == 0 ? "DIRECT" : "TWO_SHOT");
      EXPECT_EQ(self.counter("retries") - retries, heeded == 1 ? 1 : 0);
    }
  });
}

TEST(Distance, EachSenderOfARootedCallDecidesAloneWhetherToBypassTheCache) {
  const PretendManyCores cores;
  for (const char* engine : kEngines) {
    runRanks({.engine = engine}, [](Rank& self) {
      for (const Collective collective :
           {Collective::kBroadcast, Collective::kGather, Collective::kReduce}) {
        for (const int root : {0, 1}) {
          internals(self).devComm().flags.distance().assume(self.rank == 0);
          ASSERT_TRUE(passes(self, {.collective = collective, .count = 30001, .root = root}));
        }
      }
      EXPECT_EQ(self.counter("retries"), 0);
    });
  }
}

TEST(Distance, IsMeasuredBySendersThatShareCoresToo) {
  runProcesses({.ranks = 1}, [](int) {
    keepToOneCore();
    transport::pretendedLoad = kFarLoad;
    runRanks({.algorithm = "ONE_SHOT"}, [](Rank& self) {
      ASSERT_TRUE(internals(self).planner().tuning().machine.oversubscribed);
      std::vector<std::byte> buffer(64 * kKiB);
      const int peer = 1 - self.rank;
      for (int turn = 0; turn < 256; ++turn) {
        ASSERT_OK(
            turn % 2 == self.rank
                ? hcommSend(buffer.data(), buffer.size(), hcommUint8, peer, self.comm, nullptr)
                : hcommRecv(buffer.data(), buffer.size(), hcommUint8, peer, self.comm, nullptr));
      }
      EXPECT_TRUE(internals(self).p2p().distanceTo(peer).isFar());
    });
  });
}

TEST(Distance, IsTakenFromRankZeroByTheOtherRanksThatShareCores) {
  for (const char* engine : kEngines) {
    runProcesses({.ranks = 1}, [&](int) {
      keepToOneCore();
      runRanks({.ranks = 3, .engine = engine}, [](Rank& self) {
        const device::DeviceComm& devComm = internals(self).devComm();
        CollectiveCase testCase{.count = 32 * kKiB};
        testCase.inputArena = registeredArena(self, arenaBytes(testCase, self.ranks));
        testCase.outputArena = registeredArena(self, arenaBytes(testCase, self.ranks));
        ASSERT_TRUE(passes(self, testCase));
        EXPECT_EQ(self.lastAlgorithm(), "DIRECT");
        if (self.rank == 0) internals(self).devComm().flags.distance().assume(true);
        for (int call = 0; call < 6; ++call) ASSERT_TRUE(passes(self, testCase));
        const uint64_t retries = self.counter("retries");
        ASSERT_TRUE(passes(self, testCase));
        EXPECT_EQ(self.lastAlgorithm(), hasSocketWideCache() ? "DIRECT" : "TWO_SHOT");
        EXPECT_EQ(self.counter("retries"), retries);
        for (const Collective collective : {Collective::kScatter, Collective::kAlltoAllv}) {
          ASSERT_TRUE(passes(self, {.collective = collective, .count = 30001, .root = 1}));
        }
        EXPECT_EQ(devComm.flags.isFar(), !hasSocketWideCache());
      });
    });
  }
}

TEST(Distance, AMessageToADistantCoreIsStagedEvenFromAWindow) {
  const PretendManyCores cores;
  runRanks({}, [](Rank& self) {
    const std::span<std::byte> buffer = registeredArena(
        self, std::max(internals(self).planner().tuning().directFrom, 256 * kKiB) + 40 * kKiB);
    for (const bool far : {false, true}) {
      const auto filling = static_cast<std::byte>(1 + far);
      if (self.rank == 0) {
        internals(self).p2p().distanceTo(1).assume(far);
        std::ranges::fill(buffer, filling);
        ASSERT_OK(hcommSend(buffer.data(), buffer.size(), hcommUint8, 1, self.comm, nullptr));
      } else {
        ASSERT_OK(hcommRecv(buffer.data(), buffer.size(), hcommUint8, 0, self.comm, nullptr));
      }
      EXPECT_EQ(std::ranges::count(buffer, filling), buffer.size());
      EXPECT_EQ(self.lastAlgorithm(), far ? "ONE_SHOT" : "DIRECT");
    }
  });
}

}  // namespace
}  // namespace hcomm::test
