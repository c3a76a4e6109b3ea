// Collectives and messages between hosts.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <numeric>

#include "faults/fault_test.h"
#include "support/cluster.h"
#include "support/reference.h"

namespace hcomm::test {
namespace {

using Placements = std::vector<std::vector<int>>;
const Placements kUsualPlacements{{0, 0, 1, 1}, {0, 1, 0, 0}, {0, 1, 2}};
const Placements kOddPlacements{
    {0, 1}, {0, 1, 2, 1, 0, 3}, {0, 1, 2, 3, 4, 2, 2}, {0, 1, 2, 3, 4, 5, 6, 7}};

void onEach(const Placements& placements, const Job& job,
            const std::function<void(Rank&, const Cluster&)>& body) {
  for (const std::vector<int>& placement : placements) {
    SCOPED_TRACE(fmt::format("on hosts {}", fmt::join(placement, " ")));
    const Cluster cluster(placement);
    runRanks(job.on(cluster), [&](Rank& self) { body(self, cluster); });
  }
}

// Integers, and the extremes of floats, have one right answer in any order.
void sweepCollectives(const Rank& self, const char* engine, std::initializer_list<size_t> counts) {
  constexpr std::array<std::pair<DataType, ReduceOp>, 5> kExact{
      {{DataType::kInt32, ReduceOp::kSum},
       {DataType::kBfloat16, ReduceOp::kMax},
       {DataType::kInt64, ReduceOp::kPreMulSum},
       {DataType::kFloat8e4m3, ReduceOp::kMin},
       {DataType::kInt16, ReduceOp::kAvg}}};
  const Stream stream;
  CollectiveCase testCase;
  for (const Collective collective : kCollectives) {
    for (const size_t count : counts) {
      const uint64_t seed = ++testCase.seed;
      const auto [type, op] = kExact[seed % kExact.size()];
      testCase = {.collective = collective,
                  .count = count,
                  .type = type,
                  .op = op,
                  .root = static_cast<int>(seed / 2 % self.ranks),
                  .inPlace = seed % 3 == 0,
                  .stream = (seed + self.rank) % 4 == 0 ? stream : hcommStream_t(),
                  .seed = seed};
      ASSERT_TRUE(passes(self, testCase));
      ASSERT_EQ(self.lastEngine(), engine);
    }
  }
}

// The documented order of a sum, worked out for one element of every rank's input.
class Order {
 public:
  explicit Order(const Cluster& cluster) : cluster_(cluster) {
    for (int rank = 0; rank < cluster.ranks(); ++rank)
      hosts_ = std::max(hosts_, cluster.hostOf(rank) + 1);
  }

  float ofRing(std::span<const float> values, int owner) const {
    std::optional<float> sum;
    for (int step = 1; step <= hosts_; ++step)
      sum = add(sum, values, (cluster_.hostOf(owner) + step) % hosts_);
    return *sum;
  }

  float ofDoubling(std::span<const float> values) const {
    std::vector<float> partials(std::bit_floor(static_cast<unsigned>(hosts_)));
    for (size_t host = 0; host < partials.size(); ++host) {
      partials[host] = add({}, values, host);
      if (static_cast<int>(host + partials.size()) < hosts_)
        partials[host] += add({}, values, host + partials.size());
    }
    for (size_t width = partials.size(); width > 1; width /= 2) {
      for (size_t pair = 0; pair < width / 2; ++pair)
        partials[pair] = partials[2 * pair] + partials[2 * pair + 1];
    }
    return partials[0];
  }

 private:
  float add(std::optional<float> sum, std::span<const float> values, int host) const {
    for (int rank = 0; rank < cluster_.ranks(); ++rank) {
      if (cluster_.hostOf(rank) == host) sum = sum ? *sum + values[rank] : values[rank];
    }
    return *sum;
  }

  const Cluster& cluster_;
  int hosts_ = 0;
};

void checkOrder(const Rank& self, const Cluster& cluster, DataType type, size_t count,
                const char* algorithm) {
  std::vector<std::vector<float>> inputs;
  inputs.reserve(self.ranks);
  for (int rank = 0; rank < self.ranks; ++rank)
    inputs.push_back(toFloats(type, randomElements(type, count, rank)));
  const size_t block =
      roundUp(ceilDiv(count * sizeOf(type), self.ranks), kCacheLine) / sizeOf(type);
  const Order order(cluster);
  std::vector<float> expected(count), column(self.ranks);
  for (size_t index = 0; index < count; ++index) {
    for (int rank = 0; rank < self.ranks; ++rank) column[rank] = inputs[rank][index];
    const bool ring = std::string_view(algorithm) == "RING";
    expected[index] =
        (ring ? order.ofRing(column, index / block) : order.ofDoubling(column)) / self.ranks;
  }
  std::vector<std::byte> values = fromFloats(type, inputs[self.rank]);
  ASSERT_OK(hcommAllReduce(values.data(), values.data(), count, publicType(type), hcommAvg,
                           self.comm, nullptr));
  EXPECT_EQ(self.lastAlgorithm(), algorithm);
  EXPECT_EQ(firstDifference(type, values, fromFloats(type, expected)), std::nullopt)
      << nameOf(type);
}

void checkOrders(const Rank& self, const Cluster& cluster) {
  for (const DataType type : {DataType::kFloat32, DataType::kBfloat16, DataType::kFloat8e5m2}) {
    checkOrder(self, cluster, type, 3001, "DOUBLING");
    checkOrder(self, cluster, type, 40009, "RING");
  }
}

class AcrossHosts : public testing::TestWithParam<const char*> {
  void SetUp() override { SKIP_WITHOUT_CLUSTERS(); }
};
using LongAcrossHosts = AcrossHosts;

TEST_P(AcrossHosts, CollectivesMatchTheReferenceAndSumInTheDocumentedOrder) {
  onEach(kUsualPlacements, {.engine = GetParam(), .stagingBytes = 256 * kKiB},
         [](Rank& self, const Cluster& cluster) {
           sweepCollectives(self, GetParam(), {0, 1, 301, 20011});
           checkOrders(self, cluster);
         });
}

TEST_P(LongAcrossHosts, CollectivesMatchTheReferenceUnderEachAlgorithm) {
  for (const Placements& placements : {kUsualPlacements, kOddPlacements}) {
    onEach(placements, {.engine = GetParam()}, [](Rank& self, const Cluster& cluster) {
      sweepCollectives(self, GetParam(), {0, 1, 5, 999, 8193, 200003});
      checkOrders(self, cluster);
    });
    for (const char* algorithm : {"DOUBLING", "RING", "ONE_SHOT"}) {
      onEach(placements, {.engine = GetParam(), .algorithm = algorithm, .stagingBytes = 16 * kKiB},
             [](Rank& self, const Cluster&) {
               sweepCollectives(self, GetParam(), {1, 17, 64, 3001});
             });
    }
  }
}

TEST_P(AcrossHosts, MessagesOfAnySizeGoRoundARing) {
  onEach({{0, 1, 0}}, {.engine = GetParam()}, [](Rank& self, const Cluster&) {
    const int next = (self.rank + 1) % self.ranks, previous = (self.rank + 2) % self.ranks;
    for (const size_t count : {0, 1, 100, 8192, 500001}) {
      std::vector<int> sent(count), received(count), expected(count);
      std::iota(sent.begin(), sent.end(), self.rank);
      std::iota(expected.begin(), expected.end(), previous);
      int source = -1;
      ASSERT_OK(hcommGroupStart());
      ASSERT_OK(hcommSendTagged(sent.data(), count, hcommInt, next, count, self.comm, nullptr));
      ASSERT_OK(hcommRecvTagged(received.data(), count, hcommInt, HCOMM_ANY_SOURCE, count, &source,
                                self.comm, nullptr));
      ASSERT_OK(hcommGroupEnd());
      EXPECT_TRUE(received == expected) << count;
      EXPECT_EQ(source, previous);
    }
    hcommWaitSignalDesc_t wait{1, previous, 0, 0};
    ASSERT_OK(hcommSignal(next, 0, 0, 0, self.comm, nullptr));
    ASSERT_OK(hcommWaitSignal(1, &wait, self.comm, nullptr));
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, AcrossHosts, testing::ValuesIn(kEngines), kNamedByEngine);
INSTANTIATE_TEST_SUITE_P(Long, LongAcrossHosts, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(Hosts, UnderOneShotGiveTheBitsOfOneHost) {
  SKIP_WITHOUT_CLUSTERS();
  onEach({{0, 1, 0, 2}}, {.algorithm = "ONE_SHOT"}, [](Rank& self, const Cluster&) {
    EXPECT_TRUE(
        passes(self, {.count = 50001, .type = DataType::kFloat16, .op = ReduceOp::kPreMulSum}));
  });
}

TEST(Hosts, SendEachByteAsFewTimesAsTheAlgorithmCan) {
  SKIP_WITHOUT_CLUSTERS();
  onEach(kUsualPlacements, {}, [](Rank& self, const Cluster& cluster) {
    const uint64_t hosts = self.ranks == 3 ? 3 : 2;
    const auto crossing = [&](const CollectiveCase& testCase) {
      uint64_t bytes = -self.counter("network_bytes");
      EXPECT_TRUE(passes(self, testCase));
      bytes += self.counter("network_bytes");
      EXPECT_OK(hcommAllReduce(&bytes, &bytes, 1, hcommUint64, hcommSum, self.comm, nullptr));
      return bytes / sizeof(int32_t) / testCase.count;
    };
    uint64_t distantPairs = 0;
    for (int pair = 0; pair < self.ranks * self.ranks; ++pair) {
      distantPairs +=
          cluster.hostOf(pair / self.ranks) != cluster.hostOf(pair % self.ranks) ? 1 : 0;
    }
    for (const size_t count : {256, 100000}) {
      EXPECT_EQ(crossing({Collective::kAllReduce, count, DataType::kInt32}), 2 * (hosts - 1));
      EXPECT_EQ(crossing({Collective::kReduceScatter, count, DataType::kInt32}),
                self.ranks * (hosts - 1));
      EXPECT_EQ(crossing({Collective::kAllGather, count}), self.ranks * (hosts - 1));
      EXPECT_EQ(crossing({Collective::kBroadcast, count}), hosts - 1);
      EXPECT_EQ(crossing({Collective::kAlltoAll, count}), distantPairs);
    }
  });
}

TEST(Hosts, CanBeSplitAcrossAndAlong) {
  SKIP_WITHOUT_CLUSTERS();
  onEach({{0, 0, 1, 2, 1, 2}}, {}, [](Rank& self, const Cluster& cluster) {
    int host = -1;
    ASSERT_OK(hcommCommGetHost(self.comm, self.rank, &host));
    EXPECT_EQ(host, cluster.hostOf(self.rank));
    for (const int color : {host, self.rank / 2, self.rank % 2}) {
      Rank part{};
      ASSERT_OK(hcommCommSplit(self.comm, color, -self.rank, &part.comm, nullptr));
      ASSERT_OK(hcommCommUserRank(part.comm, &part.rank));
      ASSERT_OK(hcommCommCount(part.comm, &part.ranks));
      EXPECT_TRUE(passes(part, {.count = 30000, .type = DataType::kInt32}));
      ASSERT_OK(hcommCommGetHost(part.comm, part.ranks - 1, &host));
      EXPECT_EQ(part.lastAlgorithm(), host == 0 ? "TWO_SHOT" : "RING");
      EXPECT_OK(hcommCommDestroy(part.comm));
    }
  });
}

}  // namespace
}  // namespace hcomm::test
