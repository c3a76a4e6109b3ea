// A rank that freezes while it reads the root's window.
#include "faults/fault_test.h"
#include "support/collective_case.h"
#include "support/write_trap.h"

namespace hcomm::test {
namespace {

constexpr size_t kBytes = 64 * kKiB;

class PeerReads : public testing::TestWithParam<const char*> {};

TEST_P(PeerReads, HoldUpOnlyTheRootAndFailOnceItHasGivenUp) {
  WriteTrap trap;
  const Latch served;
  runRanks({.ranks = 3, .engine = GetParam(), .algorithm = "DIRECT"}, [&](Rank& self) {
    const std::span<std::byte> buffer = registeredArena(self, kBytes);
    std::ranges::fill(buffer, static_cast<std::byte>(self.rank + 1));
    const auto broadcast = [&] {
      return hcommBcast(buffer.data(), kBytes, hcommUint8, 0, self.comm, nullptr);
    };
    if (self.rank == 0) {
      const std::jthread impatient([&] {
        trap.awaitFrozen();
        served.awaitArrivals(1);
        EXPECT_OK(hcommCommSetTimeout(self.comm, 0.01));
      });
      EXPECT_FAILS(broadcast(), hcommTimeout, "for rank 2");
      trap.expectNoLateWrite(buffer);
    } else if (self.rank == 1) {
      EXPECT_OK(broadcast());
      EXPECT_THAT(buffer, testing::Each(std::byte{1}));
      served.arrive();
    } else {
      trap.setOnPages(buffer);
      EXPECT_EQ(broadcast(), hcommTimeout);
      trap.noteWriterDone();
    }
  });
}

TEST_P(PeerReads, SucceedThoughARankThatHasFinishedAborts) {
  WriteTrap trap;
  runRanks({.ranks = 3, .engine = GetParam(), .algorithm = "DIRECT"}, [&](Rank& self) {
    const std::span<std::byte> buffer = registeredArena(self, kBytes);
    std::ranges::fill(buffer, static_cast<std::byte>(self.rank + 1));
    if (self.rank == 2) trap.setOnPages(buffer);
    EXPECT_OK(hcommBcast(buffer.data(), kBytes, hcommUint8, 0, self.comm, nullptr));
    EXPECT_THAT(buffer, testing::Each(std::byte{1}));
    if (self.rank != 1) return;
    trap.awaitFrozen();
    EXPECT_OK(hcommCommAbort(std::exchange(self.comm, nullptr)));
    std::this_thread::sleep_for(100ms);  // The root checks its wait several times meanwhile.
    trap.resume();
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, PeerReads, testing::ValuesIn(kEngines), kNamedByEngine);

}  // namespace
}  // namespace hcomm::test
