// Blocks, their waits for each other and for other ranks, and how those waits can end.
#include <sched.h>

#include <thread>

#include "faults/fault_test.h"
#include "runtime/kernel/numbers.h"
#include "support/write_trap.h"

namespace hcomm::test {
namespace {

using namespace kernel;

TEST(Tiling, CoversEveryElementOnceAndEvenly) {
  for (const size_t length : {0, 1, 63, 64, 65, 1000, 3073}) {
    for (const int blocks : {1, 8, 48}) {
      const Tiling tiling(length, 64);
      size_t next = 0;
      for (int block = 0; block < blocks; ++block) {
        EXPECT_LE(tiling.OfBlock(block, blocks).TileNum() - tiling.TileNum() / blocks, 1);
        for (const Tile tile : tiling.OfBlock(block, blocks)) {
          EXPECT_EQ(tile.offset, next);
          EXPECT_EQ(tile.count, std::min<size_t>(64, length - next));
          EXPECT_NE(tile.count, 0);
          next += tile.count;
        }
      }
      EXPECT_EQ(next, length);
    }
  }
  EXPECT_EQ((*Tiling(SIZE_MAX, SIZE_MAX - 1).OfBlock(1, 2).begin()).count, 1);
  EXPECT_THROW(Tiling(1, 0), Exception);
}

// Passes values round all 48 blocks by barriers, and then back along them by flags.
void expectBlocksToCooperate() {
  std::vector<int> values(48);
  std::vector<Flag> flags(48);
  for (int launch = 0; launch < 3; ++launch) {  // The flags are never cleared.
    Launch({.blocks = 48}, [&] {
      const int block = GetBlockIdx();
      TBuf<> buffer;
      TPipe().InitBuffer(buffer, kLocalBytes);
      buffer.Get<int>().SetValue(0, block);
      int held = block;
      for (int step = 0; step < 5; ++step) {
        values[block] = held;
        SyncAll();
        held = values[(block + 1) % GetBlockNum()];
        SyncAll();
      }
      EXPECT_EQ(held, (block + 5) % 48);
      if (block < 47) WaitSignal(tensorOf(flags)[block + 1], 0, 2);
      values[block] = block < 47 ? values[block + 1] + 1 : launch;
      Signal(tensorOf(flags)[block], 3);
      EXPECT_EQ(buffer.Get<int>().GetValue(0), GetBlockIdx());
    });
    EXPECT_EQ(values[0], 47 + launch);
  }
}

TEST(Blocks, ThatWaitDoNotStarveTheRest) {
  expectBlocksToCooperate();
  runProcesses({.ranks = 1}, [](int) {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    expectBlocksToCooperate();
  });
}

TEST(Blocks, EachKeepTheirOwnExceptionWhileTheyWait) {
  std::atomic<int> right = 0;
  Launch({.blocks = 8}, [&] {
    try {
      try {
        throw GetBlockIdx();
      } catch (int) {
        SyncAll();
        throw;
      }
    } catch (const int block) {
      if (block == GetBlockIdx()) ++right;
    }
  });
  EXPECT_EQ(right, 8);
}

TEST(Blocks, RunOnSeveralCoresAtOnce) {
  cpu_set_t allowed;
  ASSERT_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  if (CPU_COUNT(&allowed) < 2) GTEST_SKIP() << "there is one core";
  const Latch latch;  // It keeps its thread while it waits.
  Launch({.blocks = 2}, [&] {
    latch.arrive();
    latch.awaitArrivals(2);
  });
}

TEST(Blocks, AreUnwoundWhenOneFails) {
  const auto alive = std::make_shared<int>();
  const auto body = [&] {
    const std::vector copies(1, alive);
    SyncAll();
    if (GetBlockIdx() == 40) throw std::runtime_error("no good");
    SyncAll();
    ADD_FAILURE();
  };
  EXPECT_FAILS(resultOf({.name = "a\"b", .blocks = 48}, body), hcommInvalidUsage,
               R"(kernel "a\"b", block 40 of 48, an uncaught exception: "no good")");
  EXPECT_EQ(alive.use_count(), 1);
}

TEST(Blocks, ThatWouldWaitForEverFailAtOnce) {
  const auto uneven = [] {
    if (GetBlockIdx() != 0) SyncAll();
  };
  EXPECT_FAILS(resultOf({.blocks = 8}, uneven), hcommInvalidUsage, "wait for ever",
               "ended: 1; in SyncAll: 7");
  std::vector<Flag> flags(1);
  Launch({}, [&] { Signal(tensorOf(flags)); });
  EXPECT_FAILS(resultOf({}, [&] { WaitSignal(tensorOf(flags), 0); }), hcommInvalidUsage,
               "WaitSignal at", "wait for ever");
}

TEST(DataCopy, MovesRectanglesAndStreamsAnyAlignment) {
  const std::vector<float> from = randomValues<float>(5000, 1);
  std::vector<float> to(5000), expected(5000);
  Launch({}, [&] {
    TBuf<> buffer;
    TPipe().InitBuffer(buffer, 4096 * sizeof(float));
    const auto local = buffer.Get<float>();
    GlobalTensor<float> streamed = tensorOf(to);
    streamed.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    DataCopy(local, tensorOf(from)[3], 2001);
    DataCopy(streamed[1], local, 2001);
    DataCopy(local, tensorOf(from), {3, 5, 5, 100});
    DataCopy(streamed[3000], local, {3, 5, 7, 5});
  });
  std::copy_n(&from[3], 2001, &expected[1]);
  for (size_t row = 0; row < 3; ++row) std::copy_n(&from[100 * row], 5, &expected[3000 + 7 * row]);
  EXPECT_EQ(to, expected);
}

TEST(Launches, KeepAStreamsOrderAndCanBeCaptured) {
  const Stream stream;
  int value = 1;
  const auto append = [](int* number, int digit) { *number = 10 * *number + digit; };
  for (const int digit : {2, 3}) Launch({.stream = stream}, append, &value, digit);
  ASSERT_OK(hcommStreamBeginCapture(stream));
  Launch({.name = "append", .stream = stream}, append, &value, 4);
  hcommGraph_t graph = nullptr;
  ASSERT_OK(hcommStreamEndCapture(stream, &graph));
  EXPECT_FAILS(hcommGraphRebind(graph, nullptr, 0), hcommInvalidArgument, "kernel \"append\"");
  for (int time = 0; time < 2; ++time) ASSERT_OK(hcommGraphLaunch(graph, stream));
  ASSERT_OK(hcommGraphDestroy(graph));
  ASSERT_OK(hcommStreamSynchronize(stream));
  EXPECT_EQ(value, 12344);

  Launch({.stream = stream}, [] { Assert(false, "broken"); });
  EXPECT_FAILS(hcommStreamSynchronize(stream), hcommInvalidUsage, "broken");
}

TEST(Launches, AreNeverRunByAQuery) {
  const Stream stream;
  for (int launch = 0; launch < 100; ++launch) {
    std::thread::id runner;
    Launch({.stream = stream}, [&] { runner = std::this_thread::get_id(); });
    while (hcommStreamQuery(stream) == hcommInProgress) {
    }
    ASSERT_THAT(runner,
                testing::Not(testing::AnyOf(std::thread::id(), std::this_thread::get_id())));
  }
}

TEST(Launches, RefuseBadArguments) {
  const auto never = [] { ADD_FAILURE(); };
  EXPECT_FAILS(resultOf({.blocks = 0}, never), hcommInvalidArgument, "1 to 48");
  EXPECT_FAILS(resultOf({.blocks = 49}, never), hcommInvalidArgument, "1 to 48");
  EXPECT_FAILS(resultOf({.name = nullptr}, never), hcommInvalidArgument, "name is NULL");
  EXPECT_FAILS(resultOf({.stagingBytes = 1}, never), hcommInvalidArgument, "need a communicator");
  EXPECT_FAILS(hcommKernelLaunch(nullptr, nullptr), hcommInvalidArgument, "NULL");
  EXPECT_FAILS(hcommKernelSyncAll(nullptr), hcommInvalidUsage, "only a kernel");
  runRanks({.ranks = 1}, [&](Rank& self) {
    EXPECT_FAILS(resultOf({.comm = self.comm, .stagingBytes = kGiB}, never), hcommInvalidArgument,
                 "HCOMM_BUFFSIZE");
    int own = 0;
    hcommWindow_t window = nullptr;
    ASSERT_OK(hcommCommWindowRegister(self.comm, &own, sizeof own, &window, 0));
    EXPECT_FAILS(resultOf({.comm = self.comm, .windows = {window}}, never), hcommInvalidArgument,
                 "not shared");
    EXPECT_OK(sum(self, 1));
  });
}

// A window of flags, and after them as many numbers.
class Shared {
 public:
  explicit Shared(const Rank& self) : comm_(self.comm) {
    EXPECT_OK(hcommCommWindowRegister(comm_, memory_.data(), memory_.size(), &window_, 0));
  }

  LaunchConfig launch(int blocks) const {
    return {.name = "talk", .blocks = blocks, .comm = comm_, .windows = {window_}};
  }
  std::span<std::byte> own() { return {memory_.data(), memory_.size()}; }
  auto flagOf(int rank) const { return WindowOf<Flag>(window_, rank)[GetBlockIdx()]; }
  auto numberOf(int rank) const { return WindowOf<int>(window_, rank)[1024 + GetBlockIdx()]; }

 private:
  hcommComm_t comm_;
  SharedBuffer<std::byte> memory_{8192};
  hcommWindow_t window_ = nullptr;
};

TEST(KernelPeers, PassDataThroughWindowsAndStaging) {
  runRanks({.ranks = 3}, [](Rank& self) {
    const Shared shared(self);
    const Stream stream;
    const int next = (self.rank + 1) % 3;
    const int previous = (self.rank + 2) % 3;
    std::atomic<int> right = 0;
    for (int launch = 0; launch < 12; ++launch) {  // Past the wrap-around of the calls' numbers.
      LaunchConfig config = shared.launch(48);
      config.stream = stream;
      config.stagingBytes = 48 * sizeof(int);
      Launch(config, [&, launch] {
        const int block = GetBlockIdx();
        shared.numberOf(next).SetValue(0, 1000 * launch + 100 * GetRankId() + block);
        Signal(shared.flagOf(next));
        WaitSignal(shared.flagOf(self.rank), previous);
        DataCopy(StagingOf<int>(self.rank)[block], shared.numberOf(self.rank), 1);
        SyncRanks();
        const int back = StagingOf<int>(next).GetValue(47 - block);
        if (back == 1000 * launch + 100 * self.rank + 47 - block) ++right;
      });
      if (launch % 3 == 0) ASSERT_OK(sum(self, 1000));
    }
    ASSERT_OK(hcommStreamSynchronize(stream));
    EXPECT_EQ(right, 12 * 48);
  });
}

TEST(KernelPeers, ThatDisagreeAreReported) {
  const auto idle = [] {};
  runRanks({}, [&](Rank& self) {
    EXPECT_FAILS(resultOf({.name = self.rank == 0 ? "this" : "that", .comm = self.comm}, idle),
                 hcommInvalidUsage, "Kernel(\"this\"", "Kernel(\"that\"");
  });
  runRanks({}, [&](Rank& self) {
    EXPECT_FAILS(self.rank == 0 ? resultOf({.blocks = 8, .comm = self.comm}, idle) : sum(self, 1),
                 hcommInvalidUsage, "Kernel(8 blocks)", "AllReduce");
  });
}

// Rank 0's blocks wait for signals that never come, while those of rank 1 do something else.
hcommResult_t waitInVain(const Rank& self, const Shared& shared,
                         const std::function<void()>& instead) {
  return resultOf(shared.launch(8), [&] {
    if (self.rank == 0) return WaitSignal(shared.flagOf(0), 1, 7);
    if (GetBlockIdx() == 0) instead();
  });
}

TEST(KernelPeers, WaitsTimeOut) {
  const Latch latch;
  runRanks({.timeout = 1.5}, [&](Rank& self) {
    const Shared shared(self);
    EXPECT_FAILS(waitInVain(self, shared, [&] { latch.awaitArrivals(1); }), hcommTimeout,
                 "kernel \"talk\" on rank 0, block 0 of 8, WaitSignal at",
                 "for rank 1 to signal 7, and saw no signal");
    latch.arrive();
  });
}

TEST(KernelPeers, WaitsEndAtADeath) {
  runRanks({.killed = {1}}, [](Rank& self) {
    const Shared shared(self);
    EXPECT_FAILS(waitInVain(self, shared, [] { raise(SIGKILL); }), hcommRemoteError, "rank 1 died");
    EXPECT_EQ(sum(self, 1), hcommRemoteError);
  });
}

TEST(KernelPeers, BlocksThatNeverWaitStillEndAtADeath) {
  runRanks({.killed = {1}}, [](Rank& self) {
    const Shared shared(self);
    const auto spin = [&] {
      if (self.rank == 1) raise(SIGKILL);
      for (;;) PipeBarrier<PIPE_ALL>();
    };
    EXPECT_FAILS(resultOf(shared.launch(1), spin), hcommRemoteError, "rank 1 died");
  });
}

TEST(KernelPeers, ThatEnterUnequalNumbersOfBarriersAreReported) {
  runRanks({}, [](Rank& self) {
    const Shared shared(self);
    const auto barrierAlone = [&] {
      if (self.rank == 1) SyncRanks();
    };
    EXPECT_FAILS(resultOf(shared.launch(2), barrierAlone), hcommInvalidUsage,
                 "rank 1 called SyncRanks after rank 0 had ended");
  });
}

TEST(KernelPeers, WaitsEndAtAPeersFault) {
  runRanks({}, [](Rank& self) {
    const Shared shared(self);
    EXPECT_FAILS(waitInVain(self, shared, [&] { shared.flagOf(2); }), hcommInvalidUsage,
                 "on rank 1, block 0", "peer is 2");
  });
}

TEST(KernelPeers, WaitsEndAtAnAbort) {
  const Latch started;
  runRanks({}, [&](Rank& self) {
    const Shared shared(self);
    std::thread aborter([&, comm = self.comm] {
      started.awaitArrivals(1);
      std::this_thread::sleep_for(20ms);
      if (self.rank == 0) EXPECT_OK(hcommCommAbort(comm));
    });
    EXPECT_FAILS(waitInVain(self, shared, [&] { started.arrive(); }),
                 self.rank == 0 ? hcommInvalidUsage : hcommRemoteError, "aborted");
    aborter.join();
    if (self.rank == 0) self.comm = nullptr;
  });
}

TEST(KernelPeers, ThatAreFrozenCannotWriteOnceALaunchHasFailed) {
  const WriteTrap trap;
  runRanks({}, [&](Rank& self) {
    Shared shared(self);
    const std::jthread impatient([&] {
      trap.awaitFrozen();
      EXPECT_OK(hcommCommSetTimeout(self.comm, 0.01));
    });
    const auto writeLate = [&] {
      const auto theirs = shared.numberOf(0);
      trap.freeze();
      theirs.SetValue(0, 1);
    };
    EXPECT_EQ(waitInVain(self, shared, writeLate), hcommTimeout);
    self.rank == 0 ? trap.expectNoLateWrite(shared.own()) : trap.noteWriterDone();
  });
}

TEST(KernelPeers, AnAbortStopsBlocksThatAreRunning) {
  runRanks({.ranks = 1}, [](Rank& self) {
    std::atomic<int> steps = 0;
    hcommStream_t stream = nullptr;
    ASSERT_OK(hcommStreamCreate(&stream));
    Launch({.blocks = 8, .stream = stream, .comm = self.comm}, [&] {
      for (;; ++steps) PipeBarrier<PIPE_ALL>();
    });
    while (steps < 100000) std::this_thread::yield();
    ASSERT_OK(hcommCommAbort(std::exchange(self.comm, nullptr)));
    const int atAbort = steps;
    EXPECT_FAILS(hcommStreamDestroy(stream), hcommInvalidUsage, "aborted");
    EXPECT_EQ(steps, atAbort);
  });
}

}  // namespace
}  // namespace hcomm::test
