// Collectives on streams.
#include <thread>

#include "support/collective_case.h"

namespace hcomm::test {
namespace {

using namespace std::chrono_literals;

class Streams : public testing::TestWithParam<const char*> {};

hcommResult_t sumInPlace(std::vector<int>& values, const Rank& self, hcommStream_t stream) {
  return hcommAllReduce(values.data(), values.data(), values.size(), hcommInt, hcommSum, self.comm,
                        stream);
}

TEST_P(Streams, RunEveryCollective) {
  runRanks({.ranks = 3, .engine = GetParam(), .stagingBytes = 64 << 10}, [](Rank& self) {
    const Stream stream;
    for (const Collective collective : kCollectives) {
      for (const size_t count : {0, 3, 1000, 50001}) {
        ASSERT_TRUE(passes(self, {.collective = collective,
                                  .count = count,
                                  .root = 1,
                                  .stream = stream,
                                  .seed = count}));
        EXPECT_EQ(self.lastEngine(), GetParam());
      }
    }
  });
}

TEST_P(Streams, ReturnOnceQueuedAndProgressWhileTheCallerDoesSomethingElse) {
  const Latch queued, finished;
  runRanks({.engine = GetParam()}, [&](Rank& self) {
    std::vector<int> values(300000, 1);
    const Stream stream;
    if (self.rank == 0) {
      std::this_thread::sleep_for(100ms);  // Long enough for the worker to fall fast asleep.
      ASSERT_OK(sumInPlace(values, self, stream));
      EXPECT_EQ(hcommStreamQuery(stream), hcommInProgress);
      queued.arrive();
      finished.awaitArrivals(1);  // Only the worker can let the peer finish.
      ASSERT_OK(hcommStreamSynchronize(stream));
    } else {
      queued.awaitArrivals(1);
      ASSERT_OK(sumInPlace(values, self, nullptr));
      finished.arrive();
    }
    EXPECT_OK(hcommStreamQuery(stream));
    EXPECT_THAT(values, testing::Each(2));
  });
}

TEST_P(Streams, KeepACommunicatorsCallsInTheOrderIssued) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    const std::array<Stream, 3> streams;
    std::vector<int> values(5000, 1);
    for (int call = 0; call < 24; ++call) {
      // The ranks spread the same calls differently, and some calls are blocking.
      const size_t where = (call * (self.rank + 2) + call / 5) % 4;
      ASSERT_OK(sumInPlace(values, self,
                           where < streams.size() ? hcommStream_t{streams[where]} : nullptr));
    }
    for (const Stream& stream : streams) ASSERT_OK(hcommStreamSynchronize(stream));
    EXPECT_THAT(values, testing::Each(1 << 24));
  });
}

TEST_P(Streams, ReadADeviceScalarWhenTheCallRuns) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    const Stream stream;
    std::vector<int> scalar{5};
    int value = self.rank + 1;
    hcommRedOp_t op{};
    ASSERT_OK(
        hcommRedOpCreatePreMulSum(&op, scalar.data(), hcommInt, hcommScalarDevice, self.comm));
    ASSERT_OK(sumInPlace(scalar, self, stream));
    ASSERT_OK(hcommAllReduce(&value, &value, 1, hcommInt, op, self.comm, stream));
    ASSERT_OK(hcommRedOpDestroy(op, self.comm));
    ASSERT_OK(hcommStreamSynchronize(stream));
    EXPECT_EQ(value, 10 * 1 + 10 * 2);
  });
}

TEST_P(Streams, AreFinishedByDestroyingTheCommunicator) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    const Stream stream;
    std::vector<int> values(100000, 1);
    for (int call = 0; call < 4; ++call) ASSERT_OK(sumInPlace(values, self, stream));
    ASSERT_OK(hcommCommDestroy(std::exchange(self.comm, nullptr)));
    EXPECT_THAT(values, testing::Each(16));
  });
}

TEST_P(Streams, CorruptNothingWith1000BroadcastsQueuedAheadOfASlowReader) {
  runRanks({.ranks = 3, .engine = GetParam()}, [](Rank& self) {
    const Stream stream;
    std::vector<std::vector<int>> messages;
    messages.reserve(1000);
    for (int index = 0; index < 1000; ++index) {
      auto& message = messages.emplace_back(1 + index * 37 % 3000, self.rank == 0 ? index : -1);
      if (self.rank == 2 && index % 100 == 0) std::this_thread::sleep_for(5ms);
      ASSERT_OK(hcommBcast(message.data(), message.size(), hcommInt, 0, self.comm,
                           self.rank == 0 ? hcommStream_t{stream} : nullptr));
    }
    ASSERT_OK(hcommStreamSynchronize(stream));
    for (int index = 0; index < 1000; ++index) ASSERT_THAT(messages[index], testing::Each(index));
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, Streams, testing::ValuesIn(kEngines), kNamedByEngine);

}  // namespace
}  // namespace hcomm::test
