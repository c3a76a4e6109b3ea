// Hosts that are small, locked down, oversubscribed or noisy.
#include <sched.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include <filesystem>
#include <fstream>

#include "faults/fault_test.h"
#include "support/sandbox.h"

namespace hcomm::test {
namespace {

class Hosts : public testing::TestWithParam<const char*> {};

double processorSeconds() {
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

size_t sharedMappings() {
  std::ifstream maps("/proc/self/maps");
  size_t count = 0;
  for (std::string line; std::getline(maps, line);) {
    count += line.find("memfd:hcomm") != std::string::npos ? 1 : 0;
  }
  return count;
}

TEST(Sandbox, ThatCannotBeMadeEndsTheProcessBeforeItWritesAnything) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto mountWhereDenied = [] {
    denySystemCalls({SYS_mount});
    if (!mayUnshare(CLONE_NEWNS)) mountEmpty("/tmp", false);
    _exit(0);
  };
  EXPECT_EXIT(mountWhereDenied(), testing::ExitedWithCode(EXIT_FAILURE), "mount namespace");
}

TEST(LockedDownHost, NeedsNoDevShmNoNetworkAndNoRootFor64RanksAndAWindow) {
  if (!mayUnshare(CLONE_NEWNS | CLONE_NEWNET)) GTEST_SKIP() << "it needs to make namespaces";
  runProcesses({.ranks = 1}, [](int /*process*/) {
    ASSERT_EQ(unshare(CLONE_NEWNET), 0);
    mountEmpty("/dev/shm", true);
    becomeNobody();
    lowerLimit(RLIMIT_NOFILE, 1024);
    runRanks({.ranks = 64}, [](Rank& self) {
      CollectiveCase testCase{.count = 1 << 20, .inPlace = true};
      testCase.outputArena = registeredArena(self, arenaBytes(testCase, 1));
      EXPECT_TRUE(passes(self, testCase));
    });
  });
}

TEST_P(Hosts, ThatDenyProcessVmReadvAndMembarrierToAnyRankUseAnotherPath) {
  for (const int denied : {1, 2}) {
    const hcommUniqueId id = newId();
    runProcesses({}, [&](int rank) {
      if (rank < denied) {
        denySystemCalls({SYS_process_vm_readv, SYS_membarrier, SYS_mbind, SYS_get_mempolicy});
      }
      Rank self{rank, 2, nullptr};
      ASSERT_OK(join(self, id, {.engine = GetParam(), .algorithm = "SINGLE_COPY"}));
      if (rank == 0) std::this_thread::sleep_for(20ms);
      EXPECT_TRUE(passes(self, {Collective::kAllGather, 500000}));
      EXPECT_EQ(self.lastAlgorithm(), "ONE_SHOT");
    });
  }
}

TEST(LockedDownHost, WithEachRankInItsOwnPidNamespaceWorksAndStillSeesADeath) {
  if (!mayUnshare(CLONE_NEWPID)) GTEST_SKIP() << "it needs to make namespaces";
  const hcommUniqueId id = newId();
  runProcesses({}, [&](int rank) {
    ASSERT_EQ(unshare(CLONE_NEWPID), 0);
    // Both are process 1 now, so that reading "the peer" by its number would succeed on oneself.
    runProcesses({.ranks = 1}, [&](int /*child*/) {
      Rank self{rank, 2, nullptr};
      ASSERT_OK(join(self, id, {.algorithm = "SINGLE_COPY"}));
      EXPECT_TRUE(passes(self, {Collective::kAlltoAll, 500000}));
      EXPECT_EQ(self.lastAlgorithm(), "ONE_SHOT");
      if (rank == 0) EXPECT_FAILS(sum(self, 1), hcommRemoteError, "rank 1 died");
    });
  });
}

TEST(Refusals, AtInitialisationSayWhatWasNeededAndLeaveNoPeerWaiting) {
  struct Case {
    std::function<void()> deprive;
    const char* needed;
  };
  for (const Case& each :
       {Case{[] { lowerLimit(RLIMIT_FSIZE, 1 << 20); }, "ulimit -f"},
        Case{[] { denySystemCalls({SYS_fallocate}); }, "bytes of shared memory"},
        Case{[] { denySystemCalls({SYS_memfd_create}); }, "a descriptor for shared memory"}}) {
    const hcommUniqueId id = newId();
    runProcesses({.ranks = 3}, [&](int rank) {
      if (rank == 0) each.deprive();
      Rank self{rank, 3, nullptr};
      const hcommResult_t result = join(self, id);
      if (rank == 0)
        lowerLimit(RLIMIT_FSIZE, RLIM_INFINITY);  // The test's own output may be a file.
      EXPECT_FAILS(result, rank == 0 ? hcommSystemError : hcommRemoteError, each.needed);
    });
  }
}

TEST(Refusals, OfDescriptorsAreSystemErrorsAtWhicheverStepTheyCome) {
  runProcesses({.ranks = 1}, [](int /*process*/) {
    const size_t open = countEntries("/proc/self/fd");
    int failures = 0;
    for (rlim_t spare = 0; spare < 24; ++spare) {
      std::array<hcommComm_t, 2> comms{};
      setenv("HCOMM_TIMEOUT", "0.2", 1);
      lowerLimit(RLIMIT_NOFILE, open - 1 + spare);
      const hcommResult_t result = hcommCommInitAll(comms.data(), 2, nullptr);
      lowerLimit(RLIMIT_NOFILE, 1024);
      if (result != hcommSuccess) {
        ++failures;
        EXPECT_FAILS(result, hcommSystemError, "Too many open files");
      }
      for (const hcommComm_t comm : comms) EXPECT_OK(hcommCommDestroy(comm));
      EXPECT_EQ(countEntries("/proc/self/fd"), open);
    }
    EXPECT_THAT(failures, testing::AllOf(testing::Gt(0), testing::Lt(24)));
  });
}

TEST_P(Hosts, ThatRefuseStagingPagesFailTheCallWithoutASignal) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    if (self.rank == 1) denySystemCalls({SYS_fallocate});
    EXPECT_FAILS(sum(self, 100000), self.rank == 1 ? hcommSystemError : hcommRemoteError,
                 "cannot reserve", "bytes of shared memory");
  });
}

TEST(Refusals, OfMoreMemoryThanTheMachineOrTheCgroupHasComeAtOnce) {
  void* memory = nullptr;
  EXPECT_FAILS(hcommMemAlloc(&memory, SIZE_MAX), hcommSystemError, "bytes of memory");
  if (!mayUnshare(CLONE_NEWNS)) GTEST_SKIP() << "the cgroup needs a mount namespace";
  runProcesses({.ranks = 1}, [&](int /*process*/) {
    mountEmpty("/sys/fs/cgroup", false);
    std::ofstream("/sys/fs/cgroup/memory.max") << 1000000;
    std::filesystem::create_directory("/sys/fs/cgroup/memory");
    std::ofstream("/sys/fs/cgroup/memory/memory.limit_in_bytes") << 1000000;
    EXPECT_FAILS(hcommMemAlloc(&memory, 2000000), hcommSystemError, "needs 2000000 bytes",
                 "cgroup allows 1000000");
  });
}

TEST_P(Hosts, RunTwoJobsOfTwoCommunicatorsEachWithoutDisturbance) {
  runProcesses({}, [](int job) {
    const hcommUniqueId id = newId();
    runRanks({.engine = GetParam()}, [&](Rank& self) {
      Rank second{1 - self.rank, 2, nullptr};
      ASSERT_OK(join(second, id, {.engine = GetParam()}));
      for (uint64_t call = 0; call < 40; ++call) {
        ASSERT_TRUE(passes(call % 3 == 0 ? self : second,
                           {.count = 1 + call * call * 20, .seed = job * 100 + call}));
      }
    });
  });
}

void cycle(const char* engine, int cycles) {
  runRanks({}, [&](Rank& world) {
    lowerLimit(RLIMIT_NOFILE, 256);
    const auto holdings = [] {
      return std::array{countEntries("/proc/self/fd"), countEntries("/proc/self/task"),
                        sharedMappings()};
    };
    const Stream worker;
    const auto before = holdings();
    for (int index = 0; index < cycles; ++index) {
      hcommUniqueId id = newId();
      ASSERT_OK(hcommBcast(&id, sizeof id, hcommChar, 0, world.comm, nullptr));
      Rank self{world.rank, 2, nullptr};
      ASSERT_OK(join(self, id, {.engine = engine}));
      const Stream stream;
      const auto arena = registeredArena(self, 64 * kKiB);
      ASSERT_TRUE(passes(self, {.count = 1000, .inputArena = arena, .stream = stream}));
      ASSERT_EQ(self.lastEngine(), engine);  // A leak of CCU resources would show as a fallback.
      ASSERT_OK(index % 2 == 0 ? hcommCommDestroy(self.comm) : hcommCommAbort(self.comm));
      ASSERT_OK(hcommMemFree(arena.data()));
    }
    // The worker may still be asleep on a flag of the last one.
    for (const Stopwatch watch; holdings() != before && watch.elapsed() < 5s;) {
      std::this_thread::sleep_for(1ms);
    }
    EXPECT_EQ(holdings(), before);
  });
}

TEST_P(Hosts, KeepDescriptorsThreadsMappingsAndCcuResourcesFlatOverManyCycles) {
  cycle(GetParam(), 40);
}

// Rank 0 is late for a rank that blocks, one that synchronises, one that receives and one whose
// worker waits.
void waitCheaply(std::chrono::milliseconds lateness, double mostOfACore) {
  runRanks({.ranks = 5}, [&](Rank& self) {
    const Stream stream;
    ASSERT_OK(hcommBarrier(self.comm, stream));
    ASSERT_OK(hcommStreamSynchronize(stream));
    const Stopwatch watch;
    const double before = processorSeconds();
    if (self.rank == 0) {
      std::this_thread::sleep_for(lateness);
      ASSERT_OK(hcommSend(&self.rank, 1, hcommInt, 3, self.comm, nullptr));
    }
    if (self.rank == 3) ASSERT_OK(receiveOne(self, 0));
    ASSERT_OK(hcommBarrier(self.comm, self.rank % 2 == 0 ? hcommStream_t{stream} : nullptr));
    if (self.rank == 4) std::this_thread::sleep_for(lateness);
    ASSERT_OK(hcommStreamSynchronize(stream));
    const double share = (processorSeconds() - before) / watch.elapsed().count();
    EXPECT_LT(share, mostOfACore);
    EXPECT_LT(watch.elapsed(), lateness + 1s);
    if (lateness > 5s) std::printf("rank %d used %.2f%% of a core\n", self.rank, 100 * share);
  });
}

TEST(Waiting, ForALateRankIsMostlySleep) { waitCheaply(1s, 0.1); }

TEST_P(Hosts, WithASignalEveryMillisecondNoticeNothing) {
  const hcommUniqueId id = newId();
  runProcesses({.ranks = 3}, [&](int rank) {
    static std::atomic<int> signals;
    struct sigaction action {};
    action.sa_handler = [](int) { ++signals; };
    ASSERT_EQ(sigaction(SIGALRM, &action, nullptr), 0);
    const itimerval everyMillisecond{{0, 1000}, {0, 1000}};
    ASSERT_EQ(setitimer(ITIMER_REAL, &everyMillisecond, nullptr), 0);
    if (rank == 0) std::this_thread::sleep_for(30ms);
    Rank self{rank, 3, nullptr};
    ASSERT_OK(join(self, id, {.engine = GetParam()}));
    const auto arena = registeredArena(self, 32 * kMiB);
    const Stream stream;
    for (int call = 0; call < 6; ++call) {
      if (call % 3 == rank) std::this_thread::sleep_for(15ms);
      ASSERT_TRUE(passes(self, {.count = 500000,
                                .inputArena = call < 3 ? arena : std::span<std::byte>(),
                                .stream = call % 2 == 0 ? hcommStream_t{stream} : nullptr}));
    }
    EXPECT_GT(signals, 10);
  });
}

using HostsAtLength = Hosts;

TEST_P(HostsAtLength, KeepEverythingFlatOver1000Cycles) { cycle(GetParam(), 1000); }

TEST(LongWaiting, TenSecondsForALateRankTakesUnderTwoPercentOfACore) { waitCheaply(10s, 0.02); }

INSTANTIATE_TEST_SUITE_P(Quick, Hosts, testing::ValuesIn(kEngines), kNamedByEngine);
INSTANTIATE_TEST_SUITE_P(Long, HostsAtLength, testing::ValuesIn(kEngines), kNamedByEngine);

}  // namespace
}  // namespace hcomm::test
