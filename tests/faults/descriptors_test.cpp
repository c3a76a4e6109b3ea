// Processes that have closed their standard descriptors, or have few to spare.
#include <filesystem>

#include "faults/fault_test.h"
#include "support/sandbox.h"

namespace hcomm::test {
namespace {

TEST(StandardDescriptors, StayClosedAndPrintingHarmsNoWindow) {
  const hcommUniqueId id = newId();
  const std::string trace = testing::TempDir() + "hcomm-stdio-" + std::to_string(getpid());
  runProcesses({}, [&](int rank) {
    setenv("HCOMM_TRACE", (trace + "-" + std::to_string(rank)).c_str(), 1);
    Rank self{rank, 2, nullptr}, child = self;
    std::span<std::byte> arena;
    const std::vector<int> taken = standardDescriptorsTakenBy([&] {
      setenv("HCOMM_SOCKET_IFNAME", "lo", 1);
      newId();  // It holds a port.
      unsetenv("HCOMM_SOCKET_IFNAME");
      ASSERT_OK(join(self, id));
      ASSERT_OK(hcommCommSplit(self.comm, 0, 0, &child.comm, nullptr));
      arena = registeredArena(self, 4096);
      EXPECT_OK(sum(child, 100000, Stream()));
      for (const int standard : {0, 1, 2}) EXPECT_LT(write(standard, "text", 4), 0);
    });
    EXPECT_THAT(taken, testing::IsEmpty());
    EXPECT_THAT(arena, testing::Each(std::byte{0}));
    for (const Rank& each : {self, child}) EXPECT_OK(hcommCommDestroy(each.comm));
  });
  for (const auto& file : std::filesystem::directory_iterator(testing::TempDir())) {
    if (file.path().string().starts_with(trace)) std::filesystem::remove(file);
  }
}

void initAllUnder(rlim_t descriptors, int ranks) {
  runProcesses({.ranks = 1}, [&](int /*process*/) {
    lowerLimit(RLIMIT_NOFILE, descriptors);
    std::vector<hcommComm_t> comms(ranks);
    ASSERT_OK(hcommCommInitAll(comms.data(), ranks, nullptr));
    std::vector<int> values(ranks, 1);
    ASSERT_OK(hcommGroupStart());
    for (int rank = 0; rank < ranks; ++rank) {
      int* const value = &values[rank];
      ASSERT_OK(hcommAllReduce(value, value, 1, hcommInt, hcommSum, comms[rank], nullptr));
    }
    ASSERT_OK(hcommGroupEnd());
    EXPECT_THAT(values, testing::Each(ranks));
    for (const hcommComm_t comm : comms) EXPECT_OK(hcommCommDestroy(comm));
  });
}

TEST(Descriptors, OfInitAllAreFewerThanFourPerRank) { initAllUnder(256, 64); }

TEST(LongDescriptors, OfInitAllFitTheUsualLimitWithTheMostRanks) {
  for (const int ranks : {256, HCOMM_MAX_RANKS}) initAllUnder(1024, ranks);
}

}  // namespace
}  // namespace hcomm::test
