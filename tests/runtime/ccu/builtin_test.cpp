// The built-in CCU engines: falling back together, the size hand-off, strict mode and listings.
#include "faults/fault_test.h"
#include "kernels.h"

namespace hcomm::test {
namespace {

using testing::HasSubstr;

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
  return count;
}

// Three ranks ask for `engine`, and rank 1 alone has a setting. Each body gets what was logged.
void runWithOneOdd(const char* engine, const char* name, const char* value,
                   const std::function<void(Rank&)>& body,
                   const std::function<void(int rank, const std::string& log)>& checkLog) {
  const hcommUniqueId id = newId();
  runProcesses({.ranks = 3}, [&](int rank) {
    if (rank == 1) setenv(name, value, 1);
    testing::internal::CaptureStderr();
    Rank self{rank, 3, nullptr};
    ASSERT_OK(join(self, id, {.engine = engine}));
    body(self);
    checkLog(rank, testing::internal::GetCapturedStderr());
    EXPECT_OK(hcommCommDestroy(self.comm));
  });
}

void checkLadder(const char* name, const char* value, const std::string& reached, size_t steps,
                 const char* reason) {
  runWithOneOdd(
      "CCU_MS", name, value,
      [&](Rank& self) {
        for (const Collective collective : kCollectives) {
          const uint64_t before = self.counter("doorbells");
          EXPECT_TRUE(passes(self, {collective, 5000}));
          EXPECT_EQ(self.lastEngine(), reached);
          EXPECT_EQ(self.counter("doorbells") - before, 1);  // So it did not negotiate.
        }
        // What a rank took for a higher step has gone back.
        hcommCcuResDesc_t left = HCOMM_CCU_RES_DESC_INITIALIZER;
        ASSERT_CCU(hcommCcuQueryRemainResDesc(self.comm, 0, &left));
        if (self.rank != 1) {
          EXPECT_EQ(left.buffers, 1536);
          EXPECT_EQ(left.missions, reached == "CCU_SCHED" ? 14 : 16);
        }
      },
      [&](int rank, const std::string& log) {
        EXPECT_EQ(occurrences(log, " instead of "), steps) << log;
        EXPECT_THAT(log, HasSubstr("using " + reached));
        EXPECT_THAT(log, HasSubstr(rank == 1 ? reason : "another rank is short"));
      });
}

TEST(Ladder, StepsToCcuSchedWhenOneRankIsShortOfBuffers) {
  checkLadder("HCOMM_CCU_RESOURCES", "buffer=127", "CCU_SCHED", 1, "no run of 128 buffer ids");
}

TEST(Ladder, StepsToAicpuWhenOneRankIsShortOfMissionsOrInstructionsOrOfTheFirstGeneration) {
  checkLadder("HCOMM_CCU_RESOURCES", "mission=1", "AICPU_TS", 2, "no run of 2 mission ids");
  checkLadder("HCOMM_CCU_RESOURCES", "instruction=100", "AICPU_TS", 2, "instruction ids");
  checkLadder("HCOMM_CCU_GENERATION", "1", "AICPU_TS", 2, "need generation 2");
}

TEST(Ladder, LetsAHundredLiveCommunicatorsAllWork) {
  const Environment quiet("HCOMM_DEBUG", "NONE");
  runRanks({.engine = "CCU_MS", .stagingBytes = 64 * kKiB}, [](Rank& self) {
    std::vector<Rank> all(100, self);
    for (Rank& each : std::span(all).subspan(1)) {
      ASSERT_OK(hcommCommSplit(self.comm, 0, self.rank, &each.comm, nullptr));
    }
    for (size_t index = 0; index < all.size(); ++index) {
      ASSERT_TRUE(passes(all[index], {.count = 3000, .seed = index}));
      EXPECT_EQ(all[index].lastEngine(), index < 16 ? "CCU_MS" : "AICPU_TS");
    }
  });
}

TEST(InstructionSpace, ServesACommunicatorAfterUsersHaveTakenAllTheRest) {
  runRanks({.ranks = 4, .engine = "CCU_MS"}, [](Rank& self) {
    EXPECT_TRUE(passes(self, {.count = 5000}));
    for (int piece = 0; piece < 2; ++piece) {  // On either side of that kernel.
      hcommCcuResDesc_t left = HCOMM_CCU_RES_DESC_INITIALIZER, all = left;
      ASSERT_CCU(hcommCcuQueryRemainResDesc(self.comm, 0, &left));
      all.die = 0, all.instructions = left.instructions;
      hcommCcuIns_t instance = nullptr;
      ASSERT_CCU(hcommCcuInsCreate(self.comm, &all, 1, &instance));
    }
    for (const Collective collective : kCollectives) {
      for (const size_t count : {1, 5000, 100000}) ASSERT_TRUE(passes(self, {collective, count}));
      EXPECT_EQ(self.lastEngine(), "CCU_MS");
    }
  });
}

TEST(HandOff, GivesLargerReductionsOfCcuSchedToAicpuOnEveryRankAndSaysSoOnce) {
  const auto engineFor = [](const Rank& self, const CollectiveCase& testCase) {
    EXPECT_TRUE(passes(self, testCase));
    return self.lastEngine();
  };
  runWithOneOdd(
      "CCU_SCHED", "HCOMM_CCU_HANDOFF", "64K",
      [&](Rank& self) {
        EXPECT_EQ(engineFor(self, {.count = 16384}), "CCU_SCHED");
        EXPECT_EQ(engineFor(self, {.count = 16385}), "AICPU_TS");
        EXPECT_EQ(engineFor(self, {Collective::kReduceScatter, 20000}), "AICPU_TS");
        EXPECT_EQ(engineFor(self, {Collective::kAllGather, 20000}), "CCU_SCHED");
      },
      [](int /*rank*/, const std::string& log) {
        EXPECT_EQ(occurrences(log, "HCOMM_CCU_HANDOFF"), 1) << log;
      });
  runWithOneOdd(
      "CCU_MS", "HCOMM_CCU_HANDOFF", "64K",
      [&](Rank& self) { EXPECT_EQ(engineFor(self, {.count = 20000}), "CCU_MS"); },
      [](int /*rank*/, const std::string& log) { EXPECT_EQ(log, ""); });
}

void checkEveryCollective(int ranks, const char* algorithm, std::initializer_list<size_t> counts) {
  for (const char* engine : {"CCU_SCHED", "CCU_MS"}) {
    runRanks({ranks, engine, algorithm, 256 * kKiB}, [&](Rank& self) {
      const size_t bytes = arenaBytes({Collective::kAlltoAllv, std::max(counts)}, ranks);
      const auto input = registeredArena(self, bytes), output = registeredArena(self, bytes);
      uint64_t seed = 0;
      for (const Collective collective : kCollectives) {
        for (const size_t count : counts) {
          const bool odd = ++seed % 2 == 1;
          const ReduceOp op =
              std::array{ReduceOp::kSum, ReduceOp::kAvg, ReduceOp::kPreMulSum}[seed % 3];
          ASSERT_TRUE(passes(self, {.collective = collective,
                                    .count = count,
                                    .type = odd ? DataType::kFloat32 : DataType::kBfloat16,
                                    .op = traitsOf(collective).reduces ? op : ReduceOp::kSum,
                                    .inPlace = seed % 5 == 0 && !traitsOf(collective).irregular,
                                    .inputArena = input,
                                    .outputArena = output,
                                    .seed = seed}));
          ASSERT_EQ(self.lastEngine(), engine);
        }
      }
    });
  }
}

TEST(BuiltInKernels, PassInStrictMode) {
  const Environment strict("HCOMM_CCU_STRICT", "1");
  for (const char* algorithm : {"AUTO", "DIRECT", "DIRECT_READ", "SINGLE_COPY", "TWO_SHOT"}) {
    checkEveryCollective(3, algorithm, {2, 20011});
  }
  checkEveryCollective(9, "AUTO", {5003});
}

TEST(BuiltInKernels, PassUnfused) {
  const Environment unfused("HCOMM_CCU_FUSION", "0");
  checkEveryCollective(3, "AUTO", {2, 20011});
}

TEST(BuiltInKernels, CanBeDisassembled) {
  runRanks({.engine = "CCU_MS", .algorithm = "TWO_SHOT"}, [](Rank& self) {
    EXPECT_TRUE(passes(self, {.count = 50000, .type = DataType::kInt32, .op = ReduceOp::kMax}));
    std::string text(1 << 16, '\0');
    size_t length = 0;
    ASSERT_CCU(hcommCcuBuiltinDisassemble(self.comm, text.data(), text.size(), &length));
    text.resize(length);
    for (const char* part : {"\"built-in TWO_SHOT\"", "int32 max", "+ loop", "await", "; step:"}) {
      EXPECT_THAT(text, HasSubstr(part));
    }
  });
}

TEST(LongBuiltInKernels, CutAMessageOf600MiBIntoThreeLaunchesOfOneKernel) {
  for (const char* engine : {"CCU_SCHED", "CCU_MS"}) {
    runRanks({.engine = engine}, [](Rank& self) {
      std::vector<uint32_t> words(150 << 20);
      for (size_t i = 0; self.rank == 0 && i < words.size(); ++i) words[i] = i;
      ASSERT_OK(hcommBcast(words.data(), words.size(), hcommUint32, 0, self.comm, nullptr));
      for (size_t i = 0; i < words.size(); ++i) ASSERT_EQ(words[i], i);
      EXPECT_EQ(self.counter("kernel_launches"), 3);
      EXPECT_EQ(self.counter("kernels_translated"), 1);
    });
  }
}

}  // namespace
}  // namespace hcomm::test
