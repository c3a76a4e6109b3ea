// How two ranks judge the distance between their cores, and what comes of disagreeing.
#include "transport/sync/distance.h"

#include "support/collective_case.h"
#include "support/internals.h"

namespace hcomm::test {
namespace {

constexpr std::chrono::nanoseconds kNearLoad(20);
constexpr std::chrono::nanoseconds kFarLoad(120);

void convince(transport::Distance& distance, bool far) {
  for (int sample = 0; sample < 3; ++sample) distance.note(far ? kFarLoad : kNearLoad);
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

}  // namespace
}  // namespace hcomm::test
