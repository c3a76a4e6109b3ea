// Dispatch and combine.
#include <numeric>

#include "moe_test.h"

namespace hcomm::test {
namespace {

using testing::ElementsAre;

enum class Gate : uint8_t { kRandom, kOneExpert, kSparse };

// A layer whose every rank's part follows from the seed, so that each can work out what it must
// get.
class Layer {
 public:
  Layer(const Rank& self, const hcommDispatchConfig_t& config, int mostTokens, Gate gate,
        uint64_t seed)
      : self_(self), config_(config), type_(static_cast<DataType>(config.type)), seed_(seed) {
    std::mt19937_64 random(seed);
    const int idle = static_cast<int>(random() % (2 * self.ranks));
    for (int rank = 0; rank < self.ranks; ++rank) {
      const int tokens = rank == idle ? 0 : 1 + static_cast<int>(random() % mostTokens);
      Batch& batch = batches_.emplace_back(
          Batch{tokens, randomElements(type_, tokens * config.hidden, random())});
      for (int index = 0; index < tokens * config.topk; ++index) {
        const int any = static_cast<int>(random() % config.experts);
        const bool none = gate == Gate::kSparse && random() % 4 != 0;
        batch.ids.push_back(none ? -1 : gate == Gate::kOneExpert ? config.experts - 1 : any);
        batch.weights.push_back(static_cast<float>(random() % 2000) / 777 - 1);
      }
    }
    const int local = config.experts / self.ranks;
    for (int expert = self.rank * local; expert < (self.rank + 1) * local; ++expert)
      expectRowsOf(expert);
    rows_.resize(expected_.elements.size() + 8, kUntouched);
    scales_.resize(expected_.scales.size());
    counts_.resize(local);
    y_.resize(batches_[self.rank].x.size(), kUntouched);
  }

  size_t received() const { return std::reduce(expectedCounts_.begin(), expectedCounts_.end()); }
  const std::vector<size_t>& counts() const { return counts_; }
  Elements& y() { return y_; }

  hcommResult_t dispatch(hcommStream_t stream, size_t missingRows = 0) {
    const Batch& own = batches_[self_.rank];
    return hcommDispatch(&config_, own.x.data(), own.ids.data(), own.tokens, rows_.data(),
                         scales_.data(), received() - missingRows, counts_.data(), &routing,
                         self_.comm, stream);
  }
  hcommResult_t combine(hcommStream_t stream, size_t missingRows = 0) {
    return hcommCombine(routing, results_.data(), received() - missingRows,
                        batches_[self_.rank].weights.data(), y_.data(), config_.hidden,
                        config_.type, stream);
  }

  void check() const {
    Elements rows = expected_.elements;
    rows.resize(rows_.size(), kUntouched);
    EXPECT_TRUE(rows_ == rows);
    EXPECT_EQ(scales_, expected_.scales);
    EXPECT_EQ(counts_, expectedCounts_);
    EXPECT_EQ(firstDifference(type_, y_, expectedSums()), std::nullopt);
  }

  void run(hcommStream_t stream) {
    ASSERT_OK(dispatch(stream));
    ASSERT_OK(combine(stream));
    ASSERT_OK(hcommRoutingDestroy(routing));
    ASSERT_OK(hcommStreamSynchronize(stream));
    check();
  }

  hcommRouting_t routing = nullptr;

 private:
  struct Batch {
    int tokens;
    Elements x;
    std::vector<int32_t> ids;
    std::vector<float> weights;
  };

  // What the expert makes of a rank's id number `index`.
  Elements resultFor(int rank, size_t index) const {
    return randomElements(type_, config_.hidden, seed_ + index * HCOMM_MAX_RANKS + rank);
  }

  void expectRowsOf(int expert) {
    const size_t rowBytes = config_.hidden * sizeOf(type_);
    size_t& count = expectedCounts_.emplace_back();
    for (int rank = 0; rank < self_.ranks; ++rank) {
      for (size_t index = 0; index < batches_[rank].ids.size(); ++index) {
        if (batches_[rank].ids[index] != expert) continue;
        ++count;
        append(results_, resultFor(rank, index));
        Quantised row;
        append(row.elements, batches_[rank].x, index / config_.topk * rowBytes, rowBytes);
        if (config_.quant != hcommQuantNone) {
          row = referenceQuantise(
              config_.quant == hcommQuantInt8 ? DataType::kInt8 : DataType::kFloat8e4m3,
              toFloats(type_, row.elements));
        }
        append(expected_.elements, row.elements);
        append(expected_.scales, row.scales);
      }
    }
  }

  Elements expectedSums() const {
    const Batch& own = batches_[self_.rank];
    std::vector<float> all;
    for (int token = 0; token < own.tokens; ++token) {
      std::vector<float> sum(config_.hidden);
      bool first = true;
      for (int index = token * config_.topk; index < (token + 1) * config_.topk; ++index) {
        if (own.ids[index] < 0) continue;
        const std::vector<float> row = toFloats(type_, resultFor(self_.rank, index));
        for (size_t i = 0; i < row.size(); ++i) {
          const float term = row[i] * own.weights[index];
          sum[i] = first ? term : sum[i] + term;
        }
        first = false;
      }
      append(all, sum);
    }
    return fromFloats(type_, all);
  }

  const Rank& self_;
  const hcommDispatchConfig_t config_;
  const DataType type_;
  const uint64_t seed_;
  std::vector<Batch> batches_;
  Quantised expected_;
  std::vector<size_t> expectedCounts_, counts_;
  Elements rows_, results_, y_;
  std::vector<float> scales_;
};

hcommDispatchConfig_t smallConfig(const Rank& self, int hidden = 5) {
  return {sizeof(hcommDispatchConfig_t), 2 * self.ranks, hidden, 3, hcommFloat32, hcommQuantNone};
}

void runRandomLayers(Job job, int seeds) {
  const int ranks = job.ranks;
  // The least staging cuts rows into pieces, and takes many rounds.
  for (const size_t staging : {size_t{0}, 4 * kKiB}) {
    job.stagingBytes = staging;
    runRanks(job, [&](Rank& self) {
      const Stream stream;
      for (int seed = 0; seed < seeds; ++seed) {
        SCOPED_TRACE(testing::Message()
                     << ranks << " ranks, staging " << staging << ", seed " << seed);
        std::mt19937_64 random(seed + 1000 * ranks + staging);
        const auto pick = [&]<class T>(std::initializer_list<T> list) {
          return list.begin()[random() % list.size()];
        };
        const auto quant = static_cast<hcommQuant_t>(seed % 3);
        const hcommDispatchConfig_t config{sizeof config,
                                           ranks * pick({1, 2, 5}),
                                           pick({1, 130, quant == hcommQuantNone ? 2500 : 1100}),
                                           pick({1, 2, 8}),
                                           pick({hcommBfloat16, hcommFloat16, hcommFloat32}),
                                           quant};
        if (static_cast<int>(random() % ranks) == self.rank) std::this_thread::sleep_for(1ms);
        Layer(self, config, pick({1, 4, 20}), static_cast<Gate>(seed / 3 % 3), random())
            .run((seed + self.rank) % 2 == 0 ? stream : hcommStream_t());
        EXPECT_EQ(self.lastEngine(), job.engine);
      }
    });
  }
}

class Routings : public testing::TestWithParam<const char*> {};
using LongRoutings = Routings;

TEST_P(Routings, OrderRowsByExpertThenRankThenTokenAndSumThemInTopKOrder) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    const hcommDispatchConfig_t config{sizeof config, 4, 1, 3, hcommFloat32, hcommQuantNone};
    const bool first = self.rank == 0;
    const std::vector<float> x = first ? std::vector<float>{1, 2} : std::vector<float>{3};
    const std::vector<int> ids = first ? std::vector{3, 0, 2, -1, -1, -1} : std::vector{1, 2, 0};
    std::vector<float> rows(3);
    std::vector<size_t> counts(2);
    hcommRouting_t routing = nullptr;
    ASSERT_OK(hcommDispatch(&config, x.data(), ids.data(), x.size(), rows.data(), nullptr,
                            rows.size(), counts.data(), &routing, self.comm, nullptr));
    EXPECT_THAT(rows, first ? ElementsAre(1, 3, 3) : ElementsAre(1, 3, 1));
    EXPECT_THAT(counts, ElementsAre(2, 1));

    // In any other order, the large terms would cancel first and leave the 1.
    const std::vector<float> weights{1e8, 1, -1e8, 5, 5, 5};
    std::vector<float> y(x.size(), -1);
    for (int again = 0; again < 2; ++again) {
      ASSERT_OK(hcommCombine(routing, rows.data(), rows.size(), &weights[first ? 0 : 3], y.data(),
                             1, hcommFloat32, nullptr));
      EXPECT_EQ(y, first ? std::vector<float>(2, 0) : std::vector<float>{45});
    }
    EXPECT_OK(hcommRoutingDestroy(routing));
  });
}

TEST_P(Routings, OfRandomShapesMatchTheReference) {
  for (const int ranks : {1, 2, 3}) runRandomLayers({ranks, GetParam()}, 9);
}

TEST_P(Routings, CrossHosts) {
  SKIP_WITHOUT_CLUSTERS();
  const Cluster cluster({0, 1, 0, 2});
  runRandomLayers(Job{.engine = GetParam()}.on(cluster), 6);
}

TEST_P(LongRoutings, OfRandomShapesMatchTheReference) {
  for (const int ranks : {1, 2, 3, 4, 7, 12}) runRandomLayers({ranks, GetParam()}, 54);
}

TEST_P(Routings, ThroughADeadRankAreAnErrorThatNamesIt) {
  runRanks({.ranks = 3, .engine = GetParam(), .killed = {2}}, [](Rank& self) {
    Layer layer(self, smallConfig(self), 4, Gate::kRandom, 1);
    ASSERT_OK(layer.dispatch(nullptr));
    if (self.rank == 2) raise(SIGKILL);
    EXPECT_FAILS(layer.combine(nullptr), hcommRemoteError, "rank 2 died");
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, Routings, testing::ValuesIn(kEngines), kNamedByEngine);
INSTANTIATE_TEST_SUITE_P(Long, LongRoutings, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(Dispatch, ToOneExpertTakesNoMoreThanItsStaging) {
  runRanks({.ranks = 3}, [](Rank& self) {
    constexpr int kTokens = 512, kHidden = 8192;  // 16 MiB on each rank.
    const hcommDispatchConfig_t config{sizeof config, 3, kHidden, 1, hcommFloat32, hcommQuantNone};
    const std::vector<float> x(kTokens * kHidden, self.rank + 1), weights(kTokens, 2);
    const std::vector<int> ids(kTokens, 1);
    std::vector<float> rows(self.rank == 1 ? 3 * x.size() : 0, -1), y(x.size(), -1);
    size_t count = 0;
    hcommRouting_t routing = nullptr;
    const uint64_t before = peakResidentBytes();
    ASSERT_OK(hcommDispatch(&config, x.data(), ids.data(), kTokens, rows.data(), nullptr,
                            rows.size() / kHidden, &count, &routing, self.comm, nullptr));
    ASSERT_OK(hcommCombine(routing, rows.data(), count, weights.data(), y.data(), kHidden,
                           hcommFloat32, nullptr));
    EXPECT_LT(peakResidentBytes() - before, 12 * kMiB);
    EXPECT_EQ(std::ranges::count(y, 2 * (self.rank + 1)), y.size());
  });
}

TEST(Dispatch, WithTooLittleRoomOnOneRankIsRefusedOnAllAndHarmsNothing) {
  runRanks({.ranks = 3}, [](Rank& self) {
    Layer layer(self, smallConfig(self), 9, Gate::kOneExpert, 2);
    const size_t missing = self.rank == 2 ? 1 : 0;
    EXPECT_FAILS(layer.dispatch(nullptr, missing), hcommInvalidArgument, "rank 2 needs room for");
    EXPECT_EQ(layer.routing, nullptr);
    EXPECT_EQ(layer.counts()[0] + layer.counts()[1], layer.received());

    const Stream stream;
    ASSERT_OK(layer.dispatch(stream, missing));
    EXPECT_FAILS(hcommStreamSynchronize(stream), hcommInvalidArgument, "rank 2 needs room for");
    EXPECT_FAILS(layer.combine(nullptr), hcommInvalidArgument, "dispatch was refused");
    ASSERT_OK(hcommRoutingDestroy(layer.routing));

    ASSERT_OK(layer.dispatch(nullptr));
    EXPECT_FAILS(layer.combine(nullptr, missing), hcommInvalidArgument, "on rank 2");
    ASSERT_OK(hcommRoutingDestroy(layer.routing));
    layer.run(stream);
  });
}

TEST(Dispatch, RefusesBadArgumentsAndStaysUsable) {
  runRanks({.stagingBytes = 4 * kKiB}, [](Rank& self) {
    std::vector<float> x(4000), rows(x.size());
    std::vector<int> ids{0, 1, self.rank == 1 ? 4 : 2};
    std::vector<size_t> counts(2);
    hcommRouting_t routing = nullptr;
    const auto dispatch = [&](const std::function<void(hcommDispatchConfig_t&)>& change) {
      hcommDispatchConfig_t config = smallConfig(self);
      change(config);
      return hcommDispatch(&config, x.data(), ids.data(), 1, rows.data(), nullptr, 6, counts.data(),
                           &routing, self.comm, nullptr);
    };
    EXPECT_FAILS(dispatch([](auto&) {}), hcommInvalidArgument, "ids[0][2] is 4 on rank 1");
    EXPECT_FAILS(dispatch([](auto& c) { c.experts = 5; }), hcommInvalidArgument, "evenly");
    EXPECT_FAILS(dispatch([](auto& c) { c.topk = 0; }), hcommInvalidArgument, "topk is 0");
    EXPECT_FAILS(dispatch([](auto& c) { c.size = 0; }), hcommInvalidArgument, "size field");
    EXPECT_FAILS(dispatch([](auto& c) { c.quant = hcommQuantInt8; }), hcommInvalidArgument,
                 "scales is NULL");
    EXPECT_FAILS(dispatch([](auto& c) { c.quant = hcommQuantInt8, c.type = hcommInt32; }),
                 hcommInvalidArgument, "not int32");
    EXPECT_FAILS(dispatch([](auto& c) { c.quant = hcommQuantInt8, c.hidden = 4000; }),
                 hcommInvalidArgument, "HCOMM_BUFFSIZE");
    ids[2] = -1;
    ASSERT_OK(dispatch([](auto&) {}));
    const auto combine = [&](float* y, hcommDataType_t type) {
      return hcommCombine(routing, rows.data(), 6, x.data(), y, 5, type, nullptr);
    };
    EXPECT_FAILS(combine(&x[3], hcommInt32), hcommInvalidArgument, "cannot take int32");
    EXPECT_FAILS(combine(&rows[1], hcommFloat), hcommInvalidArgument, "y and rows overlap");
    ASSERT_OK(combine(&x[3], hcommFloat));
    ASSERT_OK(hcommRoutingDestroy(routing));
    EXPECT_FAILS(combine(&x[3], hcommFloat), hcommInvalidArgument, "destroyed");
  });
}

TEST(Dispatch, OnWhichTheRanksDisagreeFailsOnAll) {
  runRanks({}, [](Rank& self) {
    Layer layer(self, smallConfig(self, 5 + self.rank), 4, Gate::kRandom, 3);
    EXPECT_FAILS(layer.dispatch(nullptr), hcommInvalidUsage, "hidden 5", "hidden 6");
  });
  runRanks({}, [](Rank& self) {
    Layer layer(self, smallConfig(self), 4, Gate::kRandom, 3);
    EXPECT_FAILS(self.rank == 0 ? layer.dispatch(nullptr) : sum(self, 1), hcommInvalidUsage,
                 "Dispatch", "AllReduce");
  });
  runRanks({}, [](Rank& self) {
    std::array layers{Layer(self, smallConfig(self), 4, Gate::kRandom, 3),
                      Layer(self, smallConfig(self), 4, Gate::kRandom, 4)};
    for (Layer& layer : layers) ASSERT_OK(layer.dispatch(nullptr));
    EXPECT_FAILS(layers[self.rank].combine(nullptr), hcommInvalidUsage, "call #1", "call #2");
  });
}

TEST(Dispatch, InAGraphReadsItsIdsAtEachLaunch) {
  runRanks({}, [](Rank& self) {
    const hcommDispatchConfig_t config{sizeof config, 2, 1, 1, hcommFloat32, hcommQuantNone};
    const float x = self.rank + 1.0F, weight = 3;
    int id = 0;
    std::array<float, 2> rows{}, y{};
    size_t count = 0;
    hcommRouting_t routing = nullptr;
    const Stream stream;
    const hcommGraph_t graph = capture(stream, [&] {
      EXPECT_OK(hcommDispatch(&config, &x, &id, 1, rows.data(), nullptr, 2, &count, &routing,
                              self.comm, stream));
      EXPECT_OK(hcommCombine(routing, rows.data(), 2, &weight, y.data(), 1, hcommFloat32, stream));
    });
    const hcommRebinding_t rebinding{y.data(), &y[1], sizeof(float)};
    for (id = 0; id < 2; ++id) {
      ASSERT_OK(hcommGraphLaunch(graph, stream));
      ASSERT_OK(hcommStreamSynchronize(stream));
      EXPECT_EQ(count, id == self.rank ? 2 : 0);
      EXPECT_EQ(y[id], 3 * x);
      ASSERT_OK(hcommGraphRebind(graph, &rebinding, 1));
    }
    EXPECT_OK(hcommGraphDestroy(graph));
  });
}

}  // namespace
}  // namespace hcomm::test
