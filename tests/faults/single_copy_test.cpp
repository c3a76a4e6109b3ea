// SINGLE_COPY when the kernel refuses a read that it allowed at initialisation.
#include <sys/mman.h>
#include <sys/syscall.h>

#include <fstream>

#include "faults/fault_test.h"
#include "support/sandbox.h"

namespace hcomm::test {
namespace {

class RefusedPulls : public testing::TestWithParam<const char*> {
 protected:
  static Job job() { return {.ranks = 3, .engine = GetParam(), .algorithm = "SINGLE_COPY"}; }
};

constexpr size_t kPulledCount = 50000;

void expectPulls(const Rank& self) {
  ASSERT_TRUE(passes(self, {Collective::kAllGather, kPulledCount}));
  ASSERT_EQ(self.lastAlgorithm(), "SINGLE_COPY");
}

// Every collective, blocking and queued, and a ring of sends.
void expectRightResults(const Rank& self, std::span<std::byte> arena = {}) {
  const Stream stream;
  for (const Collective collective : kCollectives) {
    for (const bool inPlace : {false, true}) {
      ASSERT_TRUE(passes(self, {.collective = collective,
                                .count = kPulledCount,
                                .root = 1,
                                .inPlace = inPlace,
                                .inputArena = arena,
                                .stream = inPlace ? hcommStream_t{stream} : nullptr}));
    }
  }
  std::vector<int> heap(kPulledCount), received(kPulledCount, -1);
  int* const sent = arena.empty() ? heap.data() : reinterpret_cast<int*>(arena.data());
  std::fill_n(sent, kPulledCount, self.rank);
  const int previous = (self.rank + 2) % 3;
  ASSERT_OK(hcommSend(sent, kPulledCount, hcommInt, (self.rank + 1) % 3, self.comm, stream));
  ASSERT_OK(hcommRecv(received.data(), kPulledCount, hcommInt, previous, self.comm, nullptr));
  ASSERT_OK(hcommStreamSynchronize(stream));
  EXPECT_EQ(std::ranges::count(received, previous), kPulledCount);
}

TEST_P(RefusedPulls, ToOneReaderMakeAllFallBack) {
  runRanks(job(), [](Rank& self) {
    expectPulls(self);
    if (self.rank == 2) denySystemCalls({SYS_process_vm_readv});
    expectRightResults(self);
  });
}

TEST_P(RefusedPulls, AfterSetuidMakeAllFallBack) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can change its user";
  runRanks(job(), [](Rank& self) {
    expectPulls(self);
    becomeNobody();
    expectRightResults(self);
  });
}

std::span<std::byte> unreadableByPeers(size_t bytes) {
  const int secret = static_cast<int>(syscall(SYS_memfd_secret, 0));
  if (secret < 0) return {};
  void* const start = ftruncate(secret, static_cast<off_t>(bytes)) == 0
                          ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, secret, 0)
                          : MAP_FAILED;
  close(secret);
  return start == MAP_FAILED ? std::span<std::byte>()
                             : std::span(static_cast<std::byte*>(start), bytes);
}

TEST_P(RefusedPulls, OfSecretMemoryFallBackForThatCallOnly) {
  const std::span probe = unreadableByPeers(kMiB);
  if (probe.empty()) GTEST_SKIP() << "this kernel has no memfd_secret";
  munmap(probe.data(), probe.size());
  runRanks(job(), [](Rank& self) {
    expectRightResults(self, self.rank == 1 ? unreadableByPeers(kMiB) : std::span<std::byte>());
    expectPulls(self);
  });
}

bool mainThreadHasExited() {
  std::string process, name, state;
  std::ifstream("/proc/self/stat") >> process >> name >> state;
  return state == "Z";
}

TEST_P(RefusedPulls, OfARankWhoseMainThreadHasExitedMakeAllFallBack) {
  runRanks(job(), [](Rank& self) {
    expectPulls(self);
    if (self.rank != 1) return expectRightResults(self);
    std::thread([self] {
      while (!mainThreadHasExited()) std::this_thread::sleep_for(1ms);
      expectRightResults(self);
      EXPECT_OK(hcommCommDestroy(self.comm));
      std::fflush(nullptr);
      _exit(HasFailure() ? 1 : 0);
    }).detach();
    syscall(SYS_exit, 0);
  });
}

// CCU_MS never runs SINGLE_COPY.
INSTANTIATE_TEST_SUITE_P(Quick, RefusedPulls,
                         testing::ValuesIn(kEngines.begin(), kEngines.end() - 1), kNamedByEngine);

}  // namespace
}  // namespace hcomm::test
