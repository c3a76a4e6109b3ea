// Kernels that talk to peers: the tutorial's, remote transfers, and what happens when one fails.
#include <sys/syscall.h>

#include <cstring>
#include <future>
#include <numeric>

#include "../../../examples/ccu/kernels.hpp"
#include "faults/fault_test.h"
#include "kernels.h"
#include "support/reference.h"
#include "support/sandbox.h"
#include "support/write_trap.h"

namespace hcomm::test {
namespace {

// In a window, or else private.
class Arena {
 public:
  Arena(const Rank& self, size_t size, bool inWindow)
      : heap_(inWindow ? 0 : size),
        bytes(inWindow ? registeredArena(self, size) : std::span(heap_)),
        granted(self, bytes) {}

  std::span<uint64_t> words() const {
    return {reinterpret_cast<uint64_t*>(bytes.data()), bytes.size() / 8};
  }

 private:
  std::vector<std::byte> heap_;

 public:
  const std::span<std::byte> bytes;
  const Granted granted;
};

Granted grantedBy(const Rank& self, int owner, Granted own) {
  EXPECT_OK(hcommBcast(&own, sizeof own, hcommUint8, owner, self.comm, nullptr));
  return own;
}

void checkTutorial(const Rank& self, bool inWindow) {
  constexpr size_t kMost = 30001;
  const tutorial::Mesh mesh(self.comm, inWindow ? 0 : 1);
  hcommCcuKernel_t gather = tutorial::build(self.comm, "gather", tutorial::allGather, &mesh);
  hcommCcuKernel_t sum = tutorial::build(self.comm, "sum", tutorial::bufferedSum, &mesh);
  const Arena input(self, 4 * kMost, inWindow), output(self, 4 * kMost * self.ranks + 1, inWindow);
  const Stream stream;
  for (const size_t count : {size_t{1}, size_t{1024}, size_t{4096}, size_t{5121}, kMost}) {
    std::vector<std::vector<std::byte>> inputs;
    std::vector<std::byte> gathered;
    for (int rank = 0; rank < self.ranks; ++rank) {
      inputs.push_back(randomElements(DataType::kFloat32, count, count + rank));
      gathered.insert(gathered.end(), inputs.back().begin(), inputs.back().end());
    }
    std::ranges::copy(inputs[self.rank], input.bytes.begin());
    const auto expect = [&](hcommCcuKernel_t kernel, hcommStream_t where,
                            std::vector<std::byte> want) {
      std::ranges::fill(output.bytes, std::byte{0xee});
      ASSERT_CCU(launch(kernel,
                        {input.granted.address, input.granted.token, output.granted.address,
                         output.granted.token, 4 * count},
                        where));
      ASSERT_OK(hcommStreamSynchronize(stream));
      want.resize(output.bytes.size(), std::byte{0xee});
      EXPECT_TRUE(std::ranges::equal(output.bytes, want)) << count << " elements";
    };
    expect(gather, nullptr, gathered);
    expect(sum, stream, referenceFold(DataType::kFloat32, ReduceOp::kSum, inputs));
  }
}

TEST(Tutorial, GathersAndSumsInWindowsAndInPrivateMemory) {
  for (const int ranks : {2, 5}) {
    inEveryMode({.ranks = ranks}, [](Rank& self) {
      checkTutorial(self, true);
      checkTutorial(self, false);
    });
  }
}

TEST(PrivateMemory, IsRefusedByNameWhereTheHostDeniesItWhileWindowsWork) {
  const hcommUniqueId id = newId();
  runProcesses({}, [&](int rank) {
    denySystemCalls({SYS_process_vm_readv, SYS_process_vm_writev});
    Rank self{rank, 2, nullptr};
    ASSERT_OK(join(self, id));
    checkTutorial(self, true);
    Words memory(1);
    const Granted own(self, memory), theirs = grantedBy(self, 1, own);
    if (rank == 1) {
      EXPECT_FAILS(hcommBarrier(self.comm, nullptr), hcommRemoteError, "rank 0 failed");
      return;
    }
    Channel channel = channelTo(self, 1, 2);
    const Kernel kernel(self,
                        [&] { Read(channel, own.at(), theirs.at<RemoteAddr>(), 8, Event()); });
    EXPECT_FAILS(launch(kernel), HCOMM_CCU_E_RUNTIME, "in no window", "process_vm_readv");
  });
}

TEST(RemoteReductions, LoseNothingWhenEveryRankAddsToTheSameMemory) {
  constexpr uint64_t kWords = 20000, kTimes = 40;
  for (const bool inWindow : {true, false}) {
    inEveryMode({.ranks = 3}, [&](Rank& self) {
      const Arena total(self, 8 * kWords, inWindow);
      Words own(kWords, self.rank + 1);
      const Granted mine(self, own), root = grantedBy(self, 0, total.granted);
      Channel channel = channelTo(self, 0);
      EXPECT_CCU(launch(Kernel(self, [&] {
        const auto to = root.at<RemoteAddr>();
        const LocalAddr from = mine.at();
        const Event done;
        const Func twice([&] {
          for (const uint16_t bit : {1, 2}) {
            WriteReduce(channel, to, from, 8 * kWords, hcommUint64, hcommSum, done, bit);
          }
          EventWait(done, 3);
        });
        LoopGroup({}, 1, {Loop({0, kTimes / 2}, twice)});
      })));
      ASSERT_OK(hcommBarrier(self.comm, nullptr));
      EXPECT_CCU(launch(Kernel(self, [&] {
        const Event done;
        ReadReduce(channel, mine.at(), root.at<RemoteAddr>(), 8 * kWords, hcommUint64, hcommSum,
                   done);
        EventWait(done);
      })));
      EXPECT_EQ(own, Words(kWords, 6 * kTimes + self.rank + 1));
      ASSERT_OK(hcommBarrier(self.comm, nullptr));
    });
  }
}

// Each rank writes its word to every rank, itself included, and awaits only its counter.
TEST(CascadeCounters, CountWritesOnceTheyHaveLanded) {
  inEveryMode({.ranks = 3}, [](Rank& self) {
    const Arena arena(self, 8 * 7, true);
    std::vector<Channel> channels;
    std::vector<Granted> arenas;
    for (int peer = 0; peer < self.ranks; ++peer) {
      channels.push_back(channelTo(self, peer, 0, self.rank % 2));
      arenas.push_back(grantedBy(self, peer, arena.granted));
    }
    const Kernel kernel(self, [&] {
      const Array<CascCnt> counters(self.rank + 1);  // So that the names differ.
      const CascCnt arrivals = counters[self.rank];
      const Array<Variable> landed(3);
      const Variable name;
      const Event done;
      CascCntGetName(name, arrivals);
      for (Channel channel : channels) WriteVariableWithNotify(channel, name, 3, 2);
      for (int peer = 0; peer < self.ranks; ++peer) {
        NotifyWait(channels[peer], 2);
        Write(channels[peer], arenas[peer].at<RemoteAddr>(8ULL * self.rank), arena.granted.at(48),
              8, done, 1 << peer, {GetResByChannel(channels[peer], 3), 2});
      }
      CascCntWait(arrivals, 6);
      CascCntClear(arrivals);
      EventWait(done, 0b111);
      Load(landed, arena.granted.at());
      Store(arena.granted.at(24), landed);
    });
    for (uint64_t round = 0; round < 20; ++round) {
      arena.words()[6] = 10 * round + self.rank;
      ASSERT_CCU(launch(kernel));
      ASSERT_THAT(Words(&arena.words()[3], &arena.words()[6]),
                  testing::ElementsAre(10 * round, 10 * round + 1, 10 * round + 2));
    }
  });
}

TEST(StrictMode, ReportsANotifyThatOvertakesItsWriteButAllowsAPipeline) {
  const Environment strict("HCOMM_CCU_STRICT", "1");
  runAlone([](Rank& self) {
    Words memory(3);
    const Granted granted(self, memory);
    Channel channel = channelTo(self, 0);
    const auto pipeline = [&](uint16_t awaitedFirst) {
      const Event done;
      for (const uint16_t bit : {1, 2}) {
        Write(channel, granted.at<RemoteAddr>(8ULL * bit), granted.at(), 8, done, bit);
      }
      if (awaitedFirst != 0) EventWait(done, awaitedFirst);
      NotifyRecord(channel, 0);
      EventWait(done, 3 & ~awaitedFirst);
    };
    EXPECT_CCU(launch(Kernel(self, [&] { pipeline(1); })));
    EXPECT_FAILS(launch(Kernel(self, [&] { pipeline(0); })), HCOMM_CCU_E_RUNTIME,
                 "tells the peer before the end of instruction");
  });
}

TEST(Failures, OfOneKernelAreARuntimeErrorThereAndRemoteErrorsElsewhere) {
  runRanks({.ranks = 3}, [](Rank& self) {
    const Arena arena(self, 64, true);
    const Granted theirs = grantedBy(self, 1, arena.granted);
    Channel channel = channelTo(self, self.rank == 0 ? 1 : 0);
    const Kernel kernel(self, [&] {
      if (self.rank == 0) Write(channel, theirs.at<RemoteAddr>(60), arena.granted.at(), 8, Event());
      NotifyWait(channel, 0);
    });
    const Stream stream;
    if (self.rank == 0) {
      ASSERT_CCU(launch(kernel, {}, stream));
      EXPECT_FAILS(hcommStreamSynchronize(stream), hcommInvalidUsage, "outside its token");
      EXPECT_EQ(launch(kernel), HCOMM_CCU_E_RUNTIME);
    } else if (self.rank == 1) {
      EXPECT_FAILS(launch(kernel), HCOMM_CCU_E_REMOTE, "rank 0 failed", "outside its token");
    } else {
      EXPECT_FAILS(hcommBarrier(self.comm, nullptr), hcommRemoteError, "outside its token");
    }
  });
}

TEST(Failures, OfAWaitNameTheKernelTheInstructionItsLineAndTheMissingBits) {
  runRanks({.ranks = 1, .timeout = 0.2}, [](Rank& self) {
    Channel channel = channelTo(self, 0);
    const Body body = [&] { NotifyRecord(channel, 2, 0b0100), NotifyWait(channel, 2, 0b1101); };
    const std::string line = "peers_test.cpp:" + std::to_string(__LINE__ - 1);
    EXPECT_FAILS(launch(Kernel(self, body, "stuck \"one\"")), HCOMM_CCU_E_TIMEOUT,
                 R"(kernel "stuck \"one\"")", "instruction 1 (wait ch0.2 0xd)", line,
                 "missing bits 0x9 of notify slot 2 from rank 0");
  });
  runRanks({.ranks = 1, .timeout = 0.2}, [](Rank& self) {
    EXPECT_FAILS(launch(Kernel(self, [] { CascCntWait(CascCnt(), 3); })), HCOMM_CCU_E_TIMEOUT,
                 "counter at 0 of 3");
  });
}

void loopForEver() {
  CCU_WHILE(Variable() == 0) {}
}

TEST(EndlessKernels, TimeOut) {
  runRanks({.ranks = 1, .timeout = 0.2}, [](Rank& self) {
    EXPECT_FAILS(launch(Kernel(self, loopForEver)), HCOMM_CCU_E_TIMEOUT, "still running",
                 "peers_test.cpp:");
  });
  runRanks({.ranks = 1, .timeout = 0.2}, [](Rank& self) {
    std::vector<std::byte> memory(2 * kMiB);
    const Granted granted(self, memory);
    const Kernel terabyte(self, [&] {
      const LocalAddr to = granted.at(), from = granted.at(kMiB);
      const Variable bytes(kMiB);
      const Event done;
      LoopGroup({127}, 128,
                {Loop({0, 8191}, [&] { LocalCopy(to, from, bytes, done), EventWait(done); })});
    });
    EXPECT_FAILS(launch(terabyte), HCOMM_CCU_E_TIMEOUT, "(group ");
  });
}

TEST(EndlessKernels, LetOtherWorkRunAndCanBeAborted) {
  runRanks({.timeout = 0, .timeLimit = 60s}, [](Rank& self) {
    const Kernel kernel(self, loopForEver);
    hcommStream_t stream = nullptr;
    ASSERT_OK(hcommStreamCreate(&stream));
    ASSERT_CCU(launch(kernel, {}, stream));
    EXPECT_TRUE(passes(self, {.count = 1000, .stream = Stream()}));
    EXPECT_EQ(hcommStreamQuery(stream), hcommInProgress);
    ASSERT_OK(hcommBarrier(self.comm, nullptr));
    if (self.rank == 1) {
      EXPECT_FAILS(hcommStreamDestroy(stream), hcommRemoteError, "rank 0 aborted");
      return;
    }
    auto blocked = std::async(std::launch::async, [&] { return hcommStreamSynchronize(stream); });
    std::this_thread::sleep_for(50ms);
    ASSERT_OK(hcommCommAbort(std::exchange(self.comm, nullptr)));
    EXPECT_EQ(blocked.get(), hcommInvalidUsage);
  });
}

TEST(Failures, OfAPeerThatDiesOrLeavesEndEitherKindOfWait) {
  for (const int variant : {0, 1, 2, 3}) {
    const bool dies = variant < 2, counts = variant % 2 == 0;
    runRanks({.killed = dies ? std::vector{1} : std::vector<int>()}, [&](Rank& self) {
      if (self.rank == 1) {
        if (dies) raise(SIGKILL);
        return;
      }
      Channel channel = channelTo(self, 1);
      const Kernel kernel(self,
                          [&] { counts ? CascCntWait(CascCnt(), 1) : NotifyWait(channel, 0); });
      EXPECT_FAILS(launch(kernel), HCOMM_CCU_E_REMOTE, dies ? "rank 1 died" : "rank 1 destroyed",
                   "\"tested\"");
    });
  }
}

// Rank 0 writes into rank 1 without end, until rank 1 takes its memory back.
TEST(Tokens, KeepPeersOutOnceAReleaseOrAnAbortHasReturned) {
  for (const int variant : {0, 1, 2, 3}) {
    const bool aborts = variant < 2;
    const Latch stopped;
    runRanks({}, [&](Rank& self) {
      const Arena arena(self, kMiB, variant % 2 == 0);
      std::ranges::fill(arena.words(), self.rank == 0 ? 1 : 0);
      const Granted theirs = grantedBy(self, 1, arena.granted);
      if (self.rank == 0) {
        Channel channel = channelTo(self, 1);
        const Kernel kernel(self, [&] {
          const Event done;
          CCU_WHILE(Variable() == 0) {
            Write(channel, theirs.at<RemoteAddr>(), arena.granted.at(), kMiB, done),
                EventWait(done);
          }
        });
        EXPECT_EQ(launch(kernel), aborts ? HCOMM_CCU_E_REMOTE : HCOMM_CCU_E_RUNTIME);
        return stopped.arrive();
      }
      while (std::atomic_ref(arena.words().back()).load() == 0) std::this_thread::yield();
      if (aborts) {
        EXPECT_OK(hcommCommAbort(std::exchange(self.comm, nullptr)));
      } else {
        EXPECT_CCU(hcommCcuReleaseMemToken(self.comm, theirs.token));
      }
      std::ranges::fill(arena.words(), 2);
      stopped.awaitArrivals(1);
      EXPECT_EQ(std::ranges::count(arena.words(), 2), arena.words().size());
    });
  }
}

TEST(Tokens, KeepAFrozenWriterOutOnceAnAbortHasReturned) {
  for (const bool inWindow : {true, false}) {
    WriteTrap trap;
    runRanks({}, [&](Rank& self) {
      constexpr size_t kBytes = 64 * kKiB;
      void* start = nullptr;
      hcommWindow_t window = nullptr;
      ASSERT_OK(hcommMemAlloc(&start, kBytes));
      if (inWindow) ASSERT_OK(hcommCommWindowRegister(self.comm, start, kBytes, &window, 0));
      const std::span memory(static_cast<std::byte*>(start), kBytes);
      const Granted own(self, memory), theirs = grantedBy(self, 1, own);
      if (self.rank == 1) {
        trap.awaitFrozen();
        EXPECT_OK(hcommCommAbort(std::exchange(self.comm, nullptr)));
        return trap.expectNoLateWrite(memory);
      }
      if (inWindow) ASSERT_OK(hcommGetPeerDevicePointer(window, 0, 1, &start));
      inWindow ? trap.setOnPages({static_cast<std::byte*>(start), kBytes}) : trap.setOnSystemCall();
      Channel channel = channelTo(self, 1);
      const Kernel kernel(self, [&] {
        const Event done;
        Write(channel, theirs.at<RemoteAddr>(), own.at(), kBytes, done);
        EventWait(done);
        NotifyWait(channel, 0);
      });
      EXPECT_FAILS(launch(kernel), HCOMM_CCU_E_REMOTE, "rank 1 aborted");
      trap.noteWriterDone();
    });
  }
}

}  // namespace
}  // namespace hcomm::test
