// hcommAllReduceAddRmsNorm against a scalar reference, however it is called.
#include <hcomm/fused.h>

#include <cfenv>

#include "faults/fault_test.h"
#include "runtime/kernel/numbers.h"
#include "support/collective_case.h"
#include "support/sandbox.h"

namespace hcomm::test {
namespace {

constexpr float kEpsilon = 1e-3F;

// One rank's buffers, and what the reference makes of them.
template <class T>
struct Layer {
  Layer(const Rank& member, size_t rows, size_t columns)
      : self(member), tokens(rows), hidden(columns) {}

  hcommResult_t call(hcommStream_t stream = nullptr, bool inPlace = false) {
    if (inPlace) output = input;
    return hcommAllReduceAddRmsNorm((inPlace ? output : input).data(), residual.data(),
                                    weight.data(), output.data(), tokens, hidden, kEpsilon,
                                    kDataTypeOf<T>, self.comm, stream);
  }

  void expectResultOf(int calls) const {
    SCOPED_TRACE(testing::Message() << tokens << " by " << hidden << ", type " << kDataTypeOf<T>);
    std::vector<float> total(count());
    for (int rank = 0; rank < self.ranks; ++rank) {
      const std::vector<T> theirs = randomValues<T>(count(), 10 + rank);
      for (size_t i = 0; i < count(); ++i) total[i] += toFloat(theirs[i]);
      if (rank == self.rank) EXPECT_TRUE(areSame(input, theirs));
    }
    std::vector<T> expected = randomValues<T>(count(), 1);
    for (int time = 0; time < calls; ++time) {
      for (size_t i = 0; i < count(); ++i) {
        expected[i] = fromFloat<T>(toFloat(expected[i]) + toFloat(fromFloat<T>(total[i])));
      }
    }
    EXPECT_TRUE(areSame(residual, expected));
    for (size_t at = 0; at < count(); at += hidden) {
      referenceRmsNorm(&expected[at], &expected[at], weight.data(), kEpsilon, hidden);
    }
    EXPECT_TRUE(areSame(output, expected));
  }

  size_t count() const { return tokens * hidden; }

  Rank self;
  size_t tokens, hidden;
  std::vector<T> input = randomValues<T>(count(), 10 + self.rank);
  std::vector<T> residual = randomValues<T>(count(), 1);
  std::vector<T> weight = randomValues<T>(hidden, 2);
  std::vector<T> output = std::vector<T>(count());
};

template <class T>
void expectShape(const Rank& self, size_t tokens, size_t hidden) {
  Layer<T> layer(self, tokens, hidden);
  ASSERT_OK(layer.call());
  ASSERT_OK(sum(self, 5000));  // It shares the staging.
  ASSERT_OK(layer.call(nullptr, true));
  layer.expectResultOf(2);
}

void expectSmallShapes(Rank& self) {
  for (const auto& [tokens, hidden] : {std::pair(0, 8), {3, 0}, {1, 1}, {5, 7}, {3, 1021}}) {
    expectShape<Bfloat16>(self, tokens, hidden);
  }
  expectShape<Float16>(self, 41, 333);
  expectShape<float>(self, 2, 5003);
}

TEST(Fused, MatchesTheReferenceAtAnyShapeAndRankCount) {
  for (const int ranks : {1, 2, 3, 5}) {
    for (const size_t staging : {4 * kKiB, 8 * kMiB}) {  // The first holds less than a row.
      SCOPED_TRACE(testing::Message() << ranks << " ranks, staging " << staging);
      runRanks({.ranks = ranks, .stagingBytes = staging}, expectSmallShapes);
    }
  }
}

TEST(Fused, RunsOnEveryEngineByEveryAlgorithmThatCan) {
  const PretendManyCores cores;
  for (const char* engine : kEngines) {
    for (const auto& [ranks, algorithm] :
         {std::pair(1, "ONE_SHOT"), {2, "ONE_SHOT"}, {2, "TWO_SHOT"}, {3, "TWO_SHOT"}}) {
      runRanks({ranks, engine, algorithm, 4 * kKiB}, [&, name = algorithm](Rank& self) {
        expectShape<Bfloat16>(self, 7, 1021);
        expectShape<float>(self, 5, 70);
        EXPECT_EQ(self.lastEngine(), engine);
        EXPECT_EQ(self.lastAlgorithm(), name);
      });
    }
  }
}

TEST(Fused, ReadsInputsFromWindowsOrRestartsIfOnlySomeAreInOne) {
  for (const char* engine : {"AICPU_TS", "CCU_MS"}) {
    runRanks({3, engine, "DIRECT_READ", 16 * kKiB}, [](Rank& self) {
      Layer<Bfloat16> layer(self, 40, 1021);
      const std::span<const std::byte> input = std::as_bytes(std::span(layer.input));
      const std::span<std::byte> window = registeredArena(self, input.size());
      std::ranges::copy(input, window.begin());
      for (const bool all : {true, false}) {
        ASSERT_OK(hcommAllReduceAddRmsNorm(all || self.rank != 1 ? window.data() : input.data(),
                                           layer.residual.data(), layer.weight.data(),
                                           layer.output.data(), layer.tokens, layer.hidden,
                                           kEpsilon, hcommBfloat16, self.comm, nullptr));
        EXPECT_EQ(self.lastAlgorithm(), all ? "DIRECT_READ" : "TWO_SHOT");
      }
      layer.expectResultOf(2);
    });
  }
}

TEST(Fused, IgnoresTheCallersRoundingMode) {
  runRanks({}, [](Rank& self) {
    Layer<float> layer(self, 3, 500);
    std::fesetround(FE_UPWARD);
    ASSERT_OK(layer.call());
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
    std::fesetround(FE_TONEAREST);
    layer.expectResultOf(1);
  });
}

TEST(Fused, TakesManyChunksAndRowsLongerThanAChunk) {
  runRanks({}, [](Rank& self) {
    expectShape<Bfloat16>(self, 67, 4096);
    expectShape<float>(self, 3, 100003);
  });
}

TEST(LongFused, MatchesTheReferenceOnManyRanksAndEveryEngine) {
  runRanks({.ranks = 17}, expectSmallShapes);
  runRanks({.ranks = 64, .stagingBytes = 4 * kKiB}, expectSmallShapes);
  for (const char* engine : kEngines) runRanks({.ranks = 3, .engine = engine}, expectSmallShapes);
  runRanks({}, [](Rank& self) { expectShape<Bfloat16>(self, 2048, 4096); });
}

TEST(Fused, KeepsItsPlaceAmongCollectivesOnOtherStreams) {
  runRanks({}, [](Rank& self) {
    const Stream first, second;
    Layer<Bfloat16> layer(self, 20, 1000);
    for (int time = 0; time < 4; ++time) {
      ASSERT_OK(layer.call(self.rank == 0 ? first : second));
      ASSERT_OK(hcommBarrier(self.comm, second));
    }
    ASSERT_OK(layer.call());
    layer.expectResultOf(5);
  });
}

TEST(Fused, RunsInAGroupWithOneThreadForAllRanks) {
  runProcesses({.ranks = 1}, [](int) {
    std::array<hcommComm_t, 3> comms{};
    ASSERT_OK(hcommCommInitAll(comms.data(), 3, nullptr));
    std::vector<Layer<float>> layers;
    for (const int rank : {0, 1, 2}) layers.emplace_back(Rank{rank, 3, comms[rank]}, 30, 700);
    ASSERT_OK(hcommGroupStart());
    for (auto& layer : layers) ASSERT_OK(layer.call());
    ASSERT_OK(hcommGroupEnd());
    for (const auto& layer : layers) layer.expectResultOf(1);
    for (hcommComm_t comm : comms) EXPECT_OK(hcommCommDestroy(comm));
  });
}

TEST(Fused, RunsInAGraphThatCanBeRebound) {
  runRanks({}, [](Rank& self) {
    const Stream stream;
    Layer<Float16> layer(self, 9, 500), other(self, 9, 500);
    ASSERT_OK(hcommStreamBeginCapture(stream));
    ASSERT_OK(layer.call(stream));
    hcommGraph_t graph = nullptr;
    ASSERT_OK(hcommStreamEndCapture(stream, &graph));
    for (int time = 0; time < 2; ++time) ASSERT_OK(hcommGraphLaunch(graph, stream));

    const size_t bytes = layer.count() * sizeof(Float16);
    const hcommRebinding_t clash{layer.output.data(), layer.residual.data(), bytes};
    EXPECT_FAILS(hcommGraphRebind(graph, &clash, 1), hcommInvalidArgument, "overlap");
    const hcommRebinding_t moves[] = {{layer.residual.data(), other.residual.data(), bytes},
                                      {layer.output.data(), other.output.data(), bytes}};
    ASSERT_OK(hcommGraphRebind(graph, moves, 2));
    ASSERT_OK(hcommGraphLaunch(graph, stream));
    ASSERT_OK(hcommStreamSynchronize(stream));
    layer.expectResultOf(2);
    other.expectResultOf(1);
    EXPECT_OK(hcommGraphDestroy(graph));
  });
}

TEST(Fused, RefusesBadArgumentsAndStaysUsable) {
  runRanks({.ranks = 1}, [](Rank& self) {
    float memory[64] = {};
    float* const m = memory;
    const auto call = [&](float* input, float* residual, float* output, size_t tokens = 2,
                          float epsilon = 1, hcommDataType_t type = hcommFloat) {
      return hcommAllReduceAddRmsNorm(input, residual, m + 48, output, tokens, 4, epsilon, type,
                                      self.comm, nullptr);
    };
    constexpr hcommResult_t kBad = hcommInvalidArgument;
    EXPECT_FAILS(call(nullptr, m + 16, m + 32), kBad, "input is NULL");
    EXPECT_FAILS(call(m, m, m + 32), kBad, "residual and input overlap");
    EXPECT_FAILS(call(m, m + 16, m + 1), kBad, "output and input overlap");
    EXPECT_FAILS(call(m, m + 16, m + 44), kBad, "output and weight overlap");
    EXPECT_FAILS(call(m, m + 16, m + 32, SIZE_MAX / 4 + 2), kBad, "tokens of 4 elements");
    EXPECT_FAILS(call(m, m + 16, m + 32, 2, NAN), kBad, "epsilon");
    EXPECT_FAILS(call(m, m + 16, m + 32, 2, -1), kBad, "epsilon");
    EXPECT_FAILS(call(m, m + 16, m + 32, 2, 1, hcommInt), kBad, "the type is int32");
    EXPECT_OK(call(m, m + 16, m + 32));
  });
}

TEST(Fused, ReportsRanksThatDisagree) {
  runRanks({}, [](Rank& self) {
    Layer<float> layer(self, self.rank == 0 ? 1 : 100, 512);  // They choose different algorithms.
    EXPECT_FAILS(layer.call(), hcommInvalidUsage, "AllReduceAddRmsNorm(count 512, float32)",
                 "AllReduceAddRmsNorm(count 51200, float32)");
  });
  runRanks({}, [](Rank& self) {
    Layer<float> layer(self, self.rank == 0 ? 2 : 4, self.rank == 0 ? 4 : 2);
    EXPECT_FAILS(layer.call(), hcommInvalidUsage, "hidden 4, epsilon 0.001", "hidden 2");
  });
  runRanks({}, [](Rank& self) {
    EXPECT_FAILS(self.rank == 0 ? Layer<float>(self, 2, 4).call() : sum(self, 8), hcommInvalidUsage,
                 "AllReduceAddRmsNorm(count 8", "AllReduce(count 8");
  });
  runRanks({.ranks = 3}, [](Rank& self) {
    Layer<float> layer(self, 100, 512);
    if (self.rank == 1) layer.residual = layer.input;
    EXPECT_FAILS(layer.call(), hcommInvalidUsage, "residuals differ");
  });
}

TEST(Fused, EndsAtADeathOrATimeout) {
  runRanks({.killed = {1}}, [](Rank& self) {
    if (self.rank == 1) raise(SIGKILL);
    EXPECT_FAILS(Layer<float>(self, 100, 512).call(), hcommRemoteError, "rank 1 died");
  });
  const Latch latch;
  runRanks({.timeout = 1}, [&](Rank& self) {
    if (self.rank == 1) return latch.awaitArrivals(1);
    EXPECT_FAILS(Layer<float>(self, 1, 8).call(), hcommTimeout, "AllReduceAddRmsNorm", "rank 1");
    latch.arrive();
  });
}

}  // namespace
}  // namespace hcomm::test
