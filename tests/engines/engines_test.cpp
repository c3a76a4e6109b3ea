// Each engine really does what its name says, as its counters and its stored work show.
#include <algorithm>
#include <map>

#include "engines/aicpu/aicpu_engine.h"
#include "engines/ccu/ccu_engine.h"
#include "support/collective_case.h"
#include "support/internals.h"
#include "support/shared.h"

namespace hcomm::test {
namespace {

using Totals = std::map<std::string_view, uint64_t>;

// What each counter gains in one checked call, with new buffers.
Totals costOf(const Rank& self, const CollectiveCase& testCase) {
  Totals cost;
  for (const std::string_view name : kCounterNames) cost[name] = -self.counter(name.data());
  EXPECT_TRUE(passes(self, testCase));
  for (auto& [name, total] : cost) total += self.counter(name.data());
  return cost;
}

float sumOfRanksPlusOne(const Rank& self) {
  const float own = static_cast<float>(self.rank) + 1;
  float sum = 0;
  EXPECT_OK(hcommAllReduce(&own, &sum, 1, hcommFloat32, hcommSum, self.comm, nullptr));
  return sum;
}

TEST(Host, RingsOneDoorbellPerTaskAndSoMoreForALongerMessage) {
  runRanks({.engine = "HOST", .stagingBytes = 64 * kKiB}, [](Rank& self) {
    const Stream stream;
    for (const hcommStream_t where : {hcommStream_t{}, hcommStream_t{stream}}) {
      Totals small = costOf(self, {.count = 1 << 14, .stream = where});
      Totals large = costOf(self, {.count = 1 << 18, .stream = where});
      EXPECT_EQ(large["doorbells"], 16 * small["doorbells"]);
      EXPECT_EQ(large["doorbells"], large["tasks_expanded"]);
      EXPECT_EQ(large["doorbells"], large["tasks_executed"]);
    }
  });
}

TEST(Aicpu, ExpandsNothingInASecondCallWithNewBuffers) {
  runRanks({.engine = "AICPU_TS"}, [](Rank& self) {
    std::vector<std::byte> elsewhere(arenaBytes({.count = 100000}, 2) * 2);
    const std::span arena = elsewhere;
    Totals cold = costOf(self, {.count = 100000});
    costOf(self, {.count = 5});
    Totals warm = costOf(self, {.count = 100000,
                                .inputArena = arena.first(arena.size() / 2),
                                .outputArena = arena.last(arena.size() / 2),
                                .seed = 1});
    EXPECT_EQ(cold["cache_misses"], 1);
    EXPECT_EQ(cold["tasks_expanded"], cold["tasks_executed"]);
    EXPECT_EQ(warm["cache_hits"], 1);
    EXPECT_EQ(warm["tasks_expanded"], 0);
    EXPECT_EQ(warm["tasks_executed"], cold["tasks_executed"]);
    EXPECT_EQ(warm["doorbells"], 1);
  });
}

TEST(Aicpu, ReplaysTheRightListWhenTheSizeChangesAtEveryCall) {
  runRanks({.engine = "AICPU_TS"}, [](Rank& self) {
    for (const uint64_t misses : {1, 0}) {
      for (size_t count = 1; count <= 600; ++count) {  // More than the engine holds for itself.
        ASSERT_EQ(costOf(self, {.count = count})["cache_misses"], misses) << count;
      }
    }
  });
}

TEST(Aicpu, ReplaysOneListForEveryAlltoAllv) {
  runRanks({.ranks = 3, .engine = "AICPU_TS", .algorithm = "ONE_SHOT"}, [](Rank& self) {
    costOf(self, {Collective::kAlltoAllv, 10});
    EXPECT_EQ(
        costOf(self,
               {.collective = Collective::kAlltoAllv, .count = 99999, .seed = 1})["tasks_expanded"],
        0);
  });
}

TEST(Aicpu, ExpandsAtEveryCallWithItsCacheDisabled) {
  runRanks({.engine = "AICPU_CacheDisable"}, [](Rank& self) {
    Totals first = costOf(self, {.count = 100000});
    EXPECT_GT(first["tasks_expanded"], 0);
    EXPECT_EQ(first["doorbells"], 1);
    EXPECT_EQ(costOf(self, {.count = 100000}), first);
  });
}

// HOST never sees two tasks at once, and so gives the count without merging.
TEST(Aicpu, MergesAChunksCollectionWithTheNextOnesStagingAndMovesTheSameBytes) {
  const Shared<std::array<uint64_t, 2>> unmerged;
  for (const char* engine : {"HOST", "AICPU_TS"}) {
    runRanks({.engine = engine, .algorithm = "TWO_SHOT", .stagingBytes = 64 * kKiB},
             [&](Rank& self) {
               const uint64_t chunk = internals(self).planner().tuning().chunkBytes(2, 0, 1);
               Totals cost = costOf(self, {.count = 2 * 5 * chunk / sizeof(float)});
               if (self.rank != 0) return;
               if (self.lastEngine() == "HOST") {
                 *unmerged = {cost["tasks_executed"], cost["bytes_written"]};
               } else {
                 EXPECT_EQ(cost["tasks_executed"], (*unmerged)[0] - 4);
                 EXPECT_EQ(cost["bytes_written"], (*unmerged)[1]);
               }
             });
  }
}

TEST(Aicpu, RunsMergedCopiesInOrderIfTheOutputOverlapsTheInput) {
  runRanks({.ranks = 1, .engine = "AICPU_TS"}, [](Rank& self) {
    device::DeviceComm& devComm = internals(self).devComm();
    runtime::Copier copier(engines::makeP2pEngines(EngineKind::kAicpu, devComm, {}).first,
                           devComm.p2p);
    constexpr size_t kBytes = 1000, kShift = 300;
    std::vector<std::byte> cell(kBytes, std::byte{1}), user(kBytes + kShift, std::byte{2});
    copier.copyAndRefill(user.data(), cell, &user[kShift], false);
    std::vector<std::byte> expected(kBytes - kShift, std::byte{1});
    expected.resize(kBytes, std::byte{2});
    EXPECT_EQ(cell, expected);
  });
}

TEST(Aicpu, RunsAListTooLargeForTheCacheUncached) {
  runRanks({.engine = "AICPU_TS", .stagingBytes = 4 * kKiB}, [](Rank& self) {
    const CollectiveCase huge{.count = 32 << 20};
    Totals first = costOf(self, huge);
    EXPECT_GT(first["tasks_executed"] * sizeof(device::Task), engines::TaskCache::kDeviceBudget);
    EXPECT_EQ(costOf(self, huge)["cache_hits"], 0);
  });
}

TEST(Aicpu, GivesAnotherOutputOnceACachedTaskIsAltered) {
  runRanks({.engine = "AICPU_TS"}, [](Rank& self) {
    EXPECT_EQ(sumOfRanksPlusOne(self), 3);
    // Both sources of the reduction become rank 1's.
    auto& operands =
        engineOf<engines::AicpuEngine>(self, EngineKind::kAicpu).latestEntry()->list.operands;
    operands[0] = operands[1];
    EXPECT_EQ(sumOfRanksPlusOne(self), 4);
  });
}

class Ccu : public testing::TestWithParam<EngineKind> {
 protected:
  static const char* engine() { return nameOf(GetParam()).data(); }
};
using CcuAtFullSize = Ccu;

TEST_P(Ccu, ServesManySizesWithOneLaunchOfOneResidentKernel) {
  runRanks({.engine = engine()}, [](Rank& self) {
    EXPECT_EQ(costOf(self, {.count = 600000})["kernels_translated"], 1);
    EXPECT_EQ(costOf(self, {.count = 2})["kernels_translated"], 1);
    for (const size_t count : {600000, 15001, 1000003}) {
      Totals warm = costOf(self, {.count = count});
      EXPECT_EQ(warm["kernels_translated"], 0);
      EXPECT_EQ(warm["kernel_launches"], 1);
      EXPECT_EQ(warm["doorbells"], 1);
      EXPECT_EQ(warm["tasks_executed"], 0);
      EXPECT_GT(warm["instructions"], 0);
    }
  });
}

TEST_P(Ccu, GivesAnotherOutputOnceALoadedInstructionIsAltered) {
  runRanks({.engine = engine()}, [](Rank& self) {
    EXPECT_EQ(sumOfRanksPlusOne(self), 3);
    for (ccu::Instruction& op :
         engineOf<engines::CcuEngine>(self, GetParam()).latestKernel()->code) {
      if (op.opcode == ccu::Opcode::kReduce) op.op = ReduceOp::kProd;
    }
    EXPECT_EQ(sumOfRanksPlusOne(self), 2);
  });
}

TEST_P(Ccu, StopsAtATransferOutsideItsTokenAndTellsThePeers) {
  runRanks({.engine = engine()}, [](Rank& self) {
    sumOfRanksPlusOne(self);
    for (ccu::Instruction& op :
         engineOf<engines::CcuEngine>(self, GetParam()).latestKernel()->code) {
      if (self.rank == 0 && op.opcode == ccu::Opcode::kLoadArg && op.immediate == plan::kInput) {
        op.immediate = plan::kOutput;
      }
    }
    const float own = 1;
    float sum = 0;
    EXPECT_FAILS(hcommAllReduce(&own, &sum, 1, hcommFloat32, hcommSum, self.comm, nullptr),
                 self.rank == 0 ? hcommInternalError : hcommRemoteError, "outside its token");
  });
}

TEST_P(Ccu, ReadsEachSourceOnceAndWritesOnceOnlyThroughBuffers) {
  for (const int ranks : {4, 11}) {
    runRanks({ranks, engine(), "DIRECT"}, [](Rank& self) {
      CollectiveCase testCase{Collective::kReduceScatter, 30000, DataType::kBfloat16};
      testCase.inputArena = registeredArena(self, arenaBytes(testCase, self.ranks));
      Totals cost = costOf(self, testCase);
      const uint64_t block = testCase.count * sizeOf(testCase.type);
      if (GetParam() == EngineKind::kCcuMs) {
        EXPECT_EQ(cost["bytes_read"], self.ranks * block);
        EXPECT_EQ(cost["bytes_written"], block);
      } else {  // The float32 partial, twice as wide, is written and read once per source.
        EXPECT_EQ(cost["bytes_read"], 3 * self.ranks * block);
        EXPECT_EQ(cost["bytes_written"], (2 * self.ranks + 1) * block);
      }
    });
  }
}

TEST_P(Ccu, TranslatesAgainWhatInstructionSpaceCouldNotKeep) {
  runRanks({.ranks = 8, .engine = engine()}, [](Rank& self) {
    const auto reduceEverything = [&] {
      const uint64_t before = self.counter("kernels_translated");
      CollectiveCase testCase{Collective::kReduce, 7000};
      for (size_t kernel = 0; kernel < 8 * 14 * 4; ++kernel) {
        testCase.root = static_cast<int>(kernel % 8);
        testCase.type = static_cast<DataType>(kernel / 8 % 14);
        testCase.op = static_cast<ReduceOp>(kernel / 8 / 14);
        EXPECT_TRUE(passes(self, testCase));
      }
      return self.counter("kernels_translated") - before;
    };
    EXPECT_EQ(reduceEverything(), 8 * 14 * 4);
    EXPECT_GT(reduceEverything(), 0);
  });
}

TEST_P(Ccu, StepsDownToAicpuTogetherWhenOneRankRunsOutOfMissions) {
  const hcommUniqueId shared = newId();
  runProcesses({}, [&](int rank) {
    hcommConfig_t config = Job{.engine = engine()}.config();
    std::vector<hcommComm_t> hoard(rank == 0 ? 16 : 0);
    for (hcommComm_t& comm : hoard) {
      ASSERT_OK(hcommCommInitRankConfig(&comm, 1, newId(), 0, &config));
    }
    Rank self{rank, 2, nullptr};
    ASSERT_OK(hcommCommInitRankConfig(&self.comm, 2, shared, rank, &config));
    EXPECT_TRUE(passes(self, {.count = 1000}));
    EXPECT_EQ(self.lastEngine(), "AICPU_TS");
  });
}

TEST_P(CcuAtFullSize, CutsAMessageOver256MiBIntoLaunchesOfOneKernel) {
  runRanks({.engine = engine()}, [](Rank& self) {
    Totals cost = costOf(self, {.count = 150 << 20});
    EXPECT_EQ(cost["kernel_launches"], 2);
    EXPECT_EQ(cost["kernels_translated"], 1);
    CollectiveCase gather{Collective::kAllGather, 150 << 20};
    gather.inputArena = registeredArena(self, arenaBytes(gather, 1));
    EXPECT_EQ(costOf(self, gather)["kernel_launches"], 3);
  });
}

const auto kBothCcuEngines = testing::Values(EngineKind::kCcuSched, EngineKind::kCcuMs);
const auto kByName = [](const auto& instance) { return std::string(nameOf(instance.param)); };
INSTANTIATE_TEST_SUITE_P(Quick, Ccu, kBothCcuEngines, kByName);
INSTANTIATE_TEST_SUITE_P(Long, CcuAtFullSize, kBothCcuEngines, kByName);

TEST(Engines, AreTheLowestThatAnyRankAskedFor) {
  const hcommUniqueId id = newId();
  runProcesses({.ranks = 3}, [&](int rank) {
    hcommConfig_t config = Job{.engine = std::array{"CCU_MS", "AUTO", "CCU_SCHED"}[rank]}.config();
    Rank self{rank, 3, nullptr};
    ASSERT_OK(hcommCommInitRankConfig(&self.comm, 3, id, rank, &config));
    EXPECT_EQ(self.lastEngine(), "");
    EXPECT_TRUE(passes(self, {.count = 1000}));
    EXPECT_EQ(self.lastEngine(), "CCU_SCHED");
  });
}

TEST(Engines, AllRoundBfloat16OnceSoThat256PlusEightOnesIs264) {
  for (const char* engine : kEngines) {
    runRanks({.ranks = 9, .engine = engine}, [](Rank& self) {
      constexpr uint16_t kOne = 0x3f80, k256 = 0x4380, k264 = 0x4384;
      for (const size_t count : {1, 1000, 100000}) {
        std::vector<uint16_t> values(count, self.rank == 0 ? k256 : kOne);
        ASSERT_OK(hcommAllReduce(values.data(), values.data(), count, hcommBfloat16, hcommSum,
                                 self.comm, nullptr));
        EXPECT_EQ(std::ranges::count(values, k264), count);
      }
    });
  }
}

}  // namespace
}  // namespace hcomm::test
