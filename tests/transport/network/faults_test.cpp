// Starting across hosts, and what must go right when that or a host goes wrong.
#include <dlfcn.h>
#include <netinet/in.h>
#include <unistd.h>

#include <fstream>

#include "faults/fault_test.h"
#include "hcomm/moe.h"
#include "support/cluster.h"
#include "support/sandbox.h"
#include "transport/bootstrap/hello.h"

namespace hcomm::test {
namespace {

class HostFaults : public testing::Test {
  void SetUp() override { SKIP_WITHOUT_CLUSTERS(); }
};

// Takes the place of a launcher.
void launch(const Cluster& cluster, int rank, const char* commId) {
  cluster.enter(cluster.hostOf(rank));
  setenv("RANK", std::to_string(rank).c_str(), 1);
  setenv("WORLD_SIZE", std::to_string(cluster.ranks()).c_str(), 1);
  setenv("LOCAL_WORLD_SIZE", "1", 1);
  setenv("HCOMM_TIMEOUT", "60", 0);
  if (commId != nullptr) setenv("HCOMM_COMM_ID", commId, 1);
}

constexpr const char* kCommId = "10.99.0.2:7000/a secret of some length";

bool isUcxLoaded() { return dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

TEST_F(HostFaults, ALauncherNeedsOnlyTheCommIdAndUcxLeavesNoTrace) {
  const Cluster cluster({0, 1, 1});
  runProcesses({.ranks = 3}, [&](int rank) {
    launch(cluster, rank, kCommId);
    setenv("UCX_LOG_LEVEL", "info", 1);
    const auto handlers = [] {
      std::vector<void (*)(int)> all;
      for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGHUP}) {
        struct sigaction action {};
        sigaction(signal, nullptr, &action);
        all.push_back(action.sa_handler);
      }
      return all;
    };
    const auto before = handlers();
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    std::vector<size_t> descriptors;
    for (int again = 0; again < 3; ++again) {
      Rank self{rank, 3, nullptr};
      EXPECT_OK(hcommCommInitFromEnv(&self.comm));
      EXPECT_OK(sum(self, 100));
      EXPECT_OK(hcommCommDestroy(self.comm));
      descriptors.push_back(countEntries("/proc/self/fd"));
    }
    const std::string log = testing::internal::GetCapturedStderr();
    EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
    EXPECT_THAT(log, testing::HasSubstr("hcomm: UCX: "));
    EXPECT_EQ(handlers(), before);
    EXPECT_EQ(descriptors.back(), descriptors.front());
    EXPECT_TRUE(isUcxLoaded());
  });
}

TEST_F(HostFaults, RanksThatBootstrapOverTcpOnOneHostNeverLoadUcx) {
  const Cluster cluster({0, 0});
  runRanks(Job().on(cluster), [](Rank& self) {
    EXPECT_TRUE(passes(self, {.count = 100000}));
    EXPECT_FALSE(isUcxLoaded());
  });
}

TEST_F(HostFaults, BadSettingsAreRefusedWithoutShowingTheSecret) {
  const Cluster cluster({0, 1});
  runProcesses({.ranks = 1}, [&](int rank) {
    hcommComm_t comm = nullptr;
    launch(cluster, rank, nullptr);
    EXPECT_FAILS(hcommCommInitFromEnv(&comm), hcommInvalidArgument, "set HCOMM_COMM_ID");
    for (const char* id : {"10.99.0.1:7000", "10.99.0.1:7000/hush", "10.99.0.1/hush hush hush hush",
                           "10.99.0.1:70000/hush hush hush hush"}) {
      setenv("HCOMM_COMM_ID", id, 1);
      EXPECT_FAILS(hcommCommInitFromEnv(&comm), hcommInvalidArgument, "HCOMM_COMM_ID");
      EXPECT_THAT(hcommGetLastError(nullptr), testing::Not(testing::HasSubstr("hush")));
    }
    hcommUniqueId id{};
    for (const char* names : {"ib", "=eth", "^eth"}) {
      setenv("HCOMM_SOCKET_IFNAME", names, 1);
      EXPECT_FAILS(hcommGetUniqueId(&id), hcommInvalidArgument, "HCOMM_SOCKET_IFNAME", "eth0");
    }
    setenv("HCOMM_SOCKET_IFNAME", "ib,eth", 1);
    EXPECT_OK(hcommGetUniqueId(&id));
  });
}

TEST_F(HostFaults, ARankWithTheWrongSecretGetsNothing) {
  const Cluster cluster({0, 1});
  runProcesses({}, [&](int rank) {
    setenv("HCOMM_TIMEOUT", "0.5", 1);
    launch(cluster, rank, rank == 0 ? "10.99.0.2:7000/another secret as long" : kCommId);
    hcommComm_t comm = nullptr;
    EXPECT_FAILS(hcommCommInitFromEnv(&comm), hcommTimeout, "10.99.0.2 port 7000");
  });
}

TEST_F(HostFaults, ACommIdWaitsForItsNameToAppear) {
  const Cluster cluster({0, 1});
  runProcesses({}, [&](int rank) {
    launch(cluster, rank, "leader.test:7000/a secret of some length");
    mountEmpty("/etc", false);
    std::ofstream("/etc/nsswitch.conf") << "hosts: files\n";
    setenv("HCOMM_TIMEOUT", "0.1", 1);
    Rank self{rank, 2, nullptr};
    EXPECT_FAILS(hcommCommInitFromEnv(&self.comm), hcommTimeout,
                 R"(cannot find the host "leader.test")", "HCOMM_COMM_ID");

    setenv("HCOMM_TIMEOUT", "60", 1);
    const std::jthread dns([] {
      std::this_thread::sleep_for(100ms);
      std::ofstream("/etc/hosts") << Cluster::addressOf(1) << " leader.test\n";
    });
    ASSERT_OK(hcommCommInitFromEnv(&self.comm));
    EXPECT_OK(sum(self, 1));
    EXPECT_OK(hcommCommDestroy(self.comm));
  });
}

// Holds the port for one connection, answers it with zeros, and returns what it was sent.
std::string impersonateTheRoot() {
  const transport::FileDescriptor listener(socket(AF_INET, SOCK_STREAM, 0));
  const int yes = 1;
  setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(7000)};
  EXPECT_EQ(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  EXPECT_EQ(listen(listener.get(), 1), 0);
  const transport::FileDescriptor connection(accept(listener.get(), nullptr, nullptr));
  const std::array<char, 64> zeros{};
  send(connection.get(), zeros.data(), zeros.size(), MSG_NOSIGNAL);
  std::string heard;
  for (char letter = 0; read(connection.get(), &letter, 1) == 1;) heard += letter;
  return heard;
}

TEST_F(HostFaults, WhateverHoldsThePortLearnsNoSecretAndIsNotTakenForTheRoot) {
  const Cluster cluster({0, 1});
  runProcesses({}, [&](int rank) {
    launch(cluster, rank, kCommId);
    if (rank == 1) {
      // A secret, or anything else that could be replayed, would be the same both times.
      const std::string first = impersonateTheRoot(), second = impersonateTheRoot();
      ASSERT_GE(first.size(), sizeof(transport::Hello));
      constexpr size_t kFixedFrom = offsetof(transport::Hello, version);
      for (size_t at = 0; at + 8 <= first.size(); at += 8) {
        if (at >= kFixedFrom && at < sizeof(transport::Hello)) continue;
        EXPECT_THAT(second, testing::Not(testing::HasSubstr(first.substr(at, 8)))) << at;
      }
    }
    Rank self{rank, 2, nullptr};
    ASSERT_OK(hcommCommInitFromEnv(&self.comm));
    EXPECT_OK(sum(self, 1));
    EXPECT_OK(hcommCommDestroy(self.comm));
  });
}

TEST_F(HostFaults, UcxTakesNoStandardDescriptor) {
  const Cluster cluster({0, 1});
  runProcesses({}, [&](int rank) {
    launch(cluster, rank, kCommId);
    Rank self{rank, 2, nullptr};
    const auto use = [&] {
      ASSERT_OK(hcommCommInitFromEnv(&self.comm));
      EXPECT_OK(sum(self, 1000000));
    };
    EXPECT_THAT(standardDescriptorsTakenBy(use), testing::IsEmpty());
    EXPECT_OK(hcommCommDestroy(self.comm));
  });
}

TEST_F(HostFaults, UcxAcceptsEverySettingThatItIsGiven) {
  const Cluster cluster({0, 1});
  runProcesses({}, [&](int rank) {
    launch(cluster, rank, kCommId);
    testing::internal::CaptureStderr();
    Rank self{rank, 2, nullptr};
    EXPECT_OK(hcommCommInitFromEnv(&self.comm));
    EXPECT_OK(sum(self, 100000));
    EXPECT_OK(hcommCommDestroy(self.comm));
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  });
}

TEST_F(HostFaults, WithoutTheModuleOnOneHostEveryRankSaysWhatToInstall) {
  const Cluster cluster({0, 1, 0});
  runProcesses({.ranks = 3}, [&](int rank) {
    launch(cluster, rank, kCommId);
    if (rank == 1) setenv("HCOMM_UCX_MODULE", "/nonexistent/libhcomm_ucx.so", 1);
    hcommComm_t comm = nullptr;
    EXPECT_FAILS(hcommCommInitFromEnv(&comm), rank == 1 ? hcommSystemError : hcommRemoteError,
                 "libucx-dev");
  });
}

TEST_F(HostFaults, WhatNeedsSharedMemorySaysSo) {
  const Cluster cluster({0, 1});
  runRanks(Job().on(cluster), [](Rank& self) {
    void* memory = nullptr;
    hcommWindow_t window = nullptr;
    ASSERT_OK(hcommMemAlloc(&memory, 64));
    ASSERT_OK(hcommCommWindowRegister(self.comm, memory, 64, &window, HCOMM_WIN_COLL_SYMMETRIC));
    void* pointer = nullptr;
    const std::array members{0, 1};
    const std::string why = "needs shared memory, but the communicator spans 2 hosts";
    EXPECT_FAILS(hcommGetPeerDevicePointer(window, 0, 0, &pointer), hcommInvalidArgument, why);
    EXPECT_FAILS(hcommPutSignal(memory, 1, hcommInt, 0, window, 0, 0, 0, 0, self.comm, nullptr),
                 hcommInvalidArgument, why);
    EXPECT_FAILS(
        hcommAlltoAllDetour(memory, memory, 1, hcommInt, members.data(), 2, self.comm, nullptr),
        hcommInvalidArgument, why);
    EXPECT_OK(sum(self, 1));
  });
}

TEST_F(HostFaults, AKilledRankIsNamedOnEveryHostAndTheRestCanShrink) {
  const Cluster cluster({0, 0, 1, 1, 2});
  for (const size_t count : {0, 100, 1000000}) {
    for (const int victim : {0, 3, 4}) {
      runRanks(Job{.killed = {victim}}.on(cluster), [&](Rank& self) {
        ASSERT_OK(sum(self, count));
        if (self.rank == victim) raise(SIGKILL);
        EXPECT_FAILS(sum(self, count), hcommRemoteError,
                     "rank " + std::to_string(victim) + " died");
        int excluded = victim;
        Rank rest{self.rank - (self.rank > victim ? 1 : 0), 4, nullptr};
        ASSERT_OK(
            hcommCommShrink(self.comm, &excluded, 1, &rest.comm, nullptr, HCOMM_SHRINK_ABORT));
        EXPECT_TRUE(passes(rest, {.count = 1000, .type = DataType::kInt32}));
        EXPECT_OK(hcommCommDestroy(rest.comm));
      });
    }
  }
}

TEST_F(HostFaults, ARankThatExitsAfterItsLastCallHoldsNobodyUp) {
  const Cluster cluster({0, 1});
  const Latch latch;
  runRanks(Job().on(cluster), [&](Rank& self) {
    std::vector<int> values(8000, self.rank == 1 ? 7 : 0);
    if (self.rank == 1) {
      ASSERT_OK(hcommSend(values.data(), values.size(), hcommInt, 0, self.comm, nullptr));
      latch.arrive();
      _exit(0);
    }
    latch.awaitArrivals(1);
    std::this_thread::sleep_for(50ms);
    ASSERT_OK(hcommRecv(values.data(), values.size(), hcommInt, 1, self.comm, nullptr));
    EXPECT_EQ(values.back(), 7);
    EXPECT_FAILS(receiveOne(self, 1), hcommRemoteError, "rank 1 died");
  });
}

TEST_F(HostFaults, AnAbortOrADestroyReachesTheOtherHost) {
  const Cluster cluster({0, 1, 1});
  for (const bool aborts : {true, false}) {
    runRanks(Job().on(cluster), [&](Rank& self) {
      if (self.rank == 0) {
        EXPECT_OK((aborts ? hcommCommAbort : hcommCommDestroy)(std::exchange(self.comm, nullptr)));
      } else {
        EXPECT_FAILS(sum(self, 1000), hcommRemoteError,
                     aborts ? "rank 0 aborted" : "rank 0 destroyed");
      }
    });
  }
}

TEST_F(HostFaults, ATimeoutNamesTheAbsentRankAndNotThoseWhoWaitForIt) {
  const Cluster cluster({0, 0, 1, 1});
  const Latch latch;
  runRanks(Job().on(cluster), [&](Rank& self) {
    if (self.rank == 3) return latch.awaitArrivals(3);
    ASSERT_OK(hcommCommSetTimeout(self.comm, 1.5));
    EXPECT_FAILS(sum(self, 100), hcommTimeout, "for rank 3;");
    latch.arrive();
  });
}

TEST_F(HostFaults, AReceiveTimesOutWhileOtherMessagesKeepComing) {
  const Cluster cluster({0, 1, 1});
  const Latch timedOut;
  runRanks(Job().on(cluster), [&](Rank& self) {
    if (self.rank == 2) return timedOut.awaitArrivals(1);
    int word = 0;
    if (self.rank == 1) {
      while (hcommSend(&word, 1, hcommInt, 0, self.comm, nullptr) == hcommSuccess) {
      }
      return;
    }
    ASSERT_OK(hcommCommSetTimeout(self.comm, 1.5));
    ASSERT_OK(hcommRecv(&word, 1, hcommInt, 1, self.comm, nullptr));
    const std::jthread receiver([&] {
      while (hcommRecv(&word, 1, hcommInt, 1, self.comm, nullptr) == hcommSuccess) {
      }
    });
    int never = 0;
    EXPECT_FAILS(hcommRecv(&never, 1, hcommInt, 2, self.comm, nullptr), hcommTimeout, "rank 2");
    timedOut.arrive();
  });
}

// A rank stops after it has made the call, so that only its part as a gateway is missing.
TEST_F(HostFaults, ATimeoutNamesAStoppedGatewayAndNotTheRanksBehindIt) {
  const Cluster cluster({0, 0, 1, 1});
  for (const int stopped : {0, 3}) {
    const Latch isStopped, timedOut;
    runRanks(Job{.killed = {stopped}}.on(cluster), [&](Rank& self) {
      ASSERT_OK(sum(self, 1));
      if (self.rank == stopped) {
        hcommStream_t stream = nullptr;
        ASSERT_OK(hcommStreamCreate(&stream));
        ASSERT_OK(hcommBarrier(self.comm, stream));
        ASSERT_EQ(hcommStreamQuery(stream), hcommInProgress);
        if (const pid_t parent = getpid(); fork() == 0) {
          kill(parent, SIGSTOP);
          std::this_thread::sleep_for(50ms);
          isStopped.arrive();
          timedOut.awaitArrivals(3);
          _exit(kill(parent, SIGKILL));
        }
        pause();
      }
      isStopped.awaitArrivals(1);
      ASSERT_OK(hcommCommSetTimeout(self.comm, 1.5));
      hcommResult_t result = hcommSuccess;
      while (result == hcommSuccess) result = hcommBarrier(self.comm, nullptr);
      EXPECT_FAILS(result, hcommTimeout, "no answer from rank " + std::to_string(stopped) + ",",
                   "for rank " + std::to_string(stopped) + ";");
      timedOut.arrive();
    });
  }
}

TEST_F(HostFaults, TwoShrinksCanBootstrapAtOneRanksAddress) {
  const Cluster cluster({0, 0, 1, 1});
  runRanks(Job().on(cluster), [](Rank& self) {
    if (self.rank == 0) std::this_thread::sleep_for(50ms);
    for (std::vector<int> excluded : {std::vector{1, 3}, {2}}) {
      if (std::ranges::count(excluded, self.rank) != 0) continue;
      hcommComm_t rest = nullptr;
      ASSERT_OK(hcommCommShrink(self.comm, excluded.data(), excluded.size(), &rest, nullptr,
                                HCOMM_SHRINK_DEFAULT));
      EXPECT_OK(hcommBarrier(rest, nullptr));
      EXPECT_OK(hcommCommDestroy(rest));
    }
  });
}

TEST_F(HostFaults, ACutLinkIsATimeoutOnBothSides) {
  const Cluster cluster({0, 0, 1, 1});
  const Latch latch;
  runRanks(Job().on(cluster), [&](Rank& self) {
    ASSERT_OK(sum(self, 100000));
    latch.arrive();
    latch.awaitArrivals(4);
    if (self.rank == 0) cluster.unplug(1), latch.arrive();
    latch.awaitArrivals(5);
    ASSERT_OK(hcommCommSetTimeout(self.comm, 0.5));
    EXPECT_FAILS(sum(self, 4000000), hcommTimeout, "(hcommCommSetTimeout)", "on another host");
  });
}

TEST_F(HostFaults, RanksThatChoseDifferentAlgorithmsFindOutThatTheyDisagree) {
  const Cluster cluster({0, 0, 1, 2});
  for (const int odd : {1, 3}) {
    for (const auto& [usual, other] :
         {std::pair(100, 1000000), {1000000, 100}, {100, 0}, {1, 100}}) {
      runRanks(Job().on(cluster), [&, count = usual, oddCount = other](Rank& self) {
        EXPECT_FAILS(sum(self, self.rank == odd ? oddCount : count), hcommInvalidUsage,
                     "count " + std::to_string(count) + ",",
                     "count " + std::to_string(oddCount) + ",");
      });
    }
  }
}

}  // namespace
}  // namespace hcomm::test
