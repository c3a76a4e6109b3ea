// Two ranks agree on where a rooted call is staged, and never write where the other still reads.
#include "transport/sync/one_way_staging.h"

#include <random>

#include "support/collective_case.h"
#include "support/internals.h"
#include "support/pretend_machine.h"
#include "support/write_trap.h"

namespace hcomm::test {
namespace {

class OneWayStaging : public testing::TestWithParam<const char*> {
  PretendMachine ownCores_{"BLOCKED"};
};
INSTANTIATE_TEST_SUITE_P(, OneWayStaging, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(OneWayArea, IsTheOneJustReadOnlyWhenTheDirectionReverses) {
  runRanks({}, [](Rank& self) {
    transport::OneWayStaging staging(*internals(self).devComm().segment);
    const uint64_t afterRestart = staging.open(1, kKiB, true);
    EXPECT_FALSE(staging.isWarm());
    EXPECT_EQ(staging.open(0, kKiB, false), afterRestart);
    EXPECT_TRUE(staging.isWarm());
    const uint64_t other = staging.open(0, kKiB, false);
    EXPECT_NE(other, afterRestart);
    EXPECT_FALSE(staging.isWarm());
    EXPECT_EQ(staging.open(1, 2 * kKiB, false), other);
    EXPECT_FALSE(staging.isWarm());  // Half of it was not read.
    EXPECT_EQ(staging.open(0, kKiB, true), afterRestart);
  });
}

// A call is restarted if only one rank has a window, and then only the other has taken an area.
TEST_P(OneWayStaging, SurvivesAnyOrderOfRootsOtherCallsAndRestarts) {
  runRanks(
      {.engine = GetParam(), .algorithm = "DIRECT", .stagingBytes = 64 * kKiB}, [](Rank& self) {
        const std::span<std::byte> arena = registeredArena(self, kMiB);
        std::mt19937 random(1);
        for (uint64_t call = 0; call < 400; ++call) {
          constexpr std::array kKinds{Collective::kBroadcast, Collective::kGather,
                                      Collective::kScatter, Collective::kReduce,
                                      Collective::kAllGather};
          CollectiveCase testCase{.collective = kKinds[random() % kKinds.size()], .seed = call};
          testCase.count = 20 + random() % 12000;
          testCase.root = static_cast<int>(random() % 2);
          internals(self).devComm().flags.distance().assume(random() % 2 == 0);
          if (random() % 6 == static_cast<unsigned>(self.rank)) {
            testCase.inputArena = arena.first(arena.size() / 2);
            testCase.outputArena = arena.last(arena.size() / 2);
          }
          ASSERT_TRUE(passes(self, testCase));
        }
        EXPECT_GT(self.counter("retries"), 0);
      });
}

// The receiver freezes halfway through its copy out of the first call's area.
TEST_P(OneWayStaging, LetsTheRootStageItsNextCallWhileTheReceiverStillReads) {
  WriteTrap trap;
  runRanks({.engine = GetParam()}, [&](Rank& self) {
    alignas(64 * kKiB) static std::array<std::byte, 64 * kKiB> page;
    const std::span data = std::span(page).first(4 * kKiB);
    const Stream stream;
    if (self.rank == 1) trap.setOnPages(page);
    for (const std::byte mark : {std::byte{1}, std::byte{2}}) {
      if (self.rank == 0) std::ranges::fill(data, mark);
      const bool overtakes = self.rank == 0 && mark == std::byte{2};
      const uint64_t written = self.counter("bytes_written");
      ASSERT_OK(hcommBcast(data.data(), data.size(), hcommUint8, 0, self.comm,
                           overtakes ? hcommStream_t{stream} : nullptr));
      if (overtakes) {
        trap.awaitFrozen();
        while (self.counter("bytes_written") == written) hcommStreamQuery(stream);
        trap.resume();
        ASSERT_OK(hcommStreamSynchronize(stream));
      }
      EXPECT_EQ(std::ranges::count(data, mark), data.size());
    }
  });
}

}  // namespace
}  // namespace hcomm::test
