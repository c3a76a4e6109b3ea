// Ranks that disagree about a call.
#include "faults/fault_test.h"

namespace hcomm::test {
namespace {

class Mismatches : public testing::TestWithParam<const char*> {};

TEST_P(Mismatches, OfAnyArgumentAreShownToEveryRankWithBothCalls) {
  struct Case {
    std::function<hcommResult_t(float*, hcommComm_t)> call;
    const char* shown;
  };
  const auto reduce = [](size_t count, hcommDataType_t type, hcommRedOp_t op, int root) {
    return [=](float* data, hcommComm_t comm) {
      return hcommReduce(data, data, count, type, op, root, comm, nullptr);
    };
  };
  const std::vector<Case> cases{
      {reduce(9, hcommFloat, hcommSum, 0), "Reduce(count 9, float32, sum, root 0)"},
      {reduce(0, hcommFloat, hcommSum, 0), "Reduce(count 0,"},
      {reduce(500000, hcommFloat, hcommSum, 0), "Reduce(count 500000,"},
      {reduce(8, hcommInt, hcommSum, 0), "int32"},
      {reduce(8, hcommFloat, hcommMax, 0), "max"},
      {reduce(8, hcommFloat, hcommSum, 2), "root 2"},
      {[](float*, hcommComm_t comm) { return hcommBarrier(comm, nullptr); }, "called Barrier"},
      {[](float* data, hcommComm_t comm) {
         hcommWindow_t window = nullptr;
         return hcommCommWindowRegister(comm, data, 4, &window, 0);
       },
       "called CommWindowRegister"},
  };
  for (const Case& odd : cases) {
    runRanks({.ranks = 3, .engine = GetParam()}, [&](Rank& self) {
      std::vector<float> data(500000);
      ASSERT_OK(hcommBcast(data.data(), 77, hcommFloat, 1, self.comm, nullptr));
      const Stopwatch watch;
      EXPECT_FAILS(self.rank == 1 ? odd.call(data.data(), self.comm)
                                  : reduce(8, hcommFloat, hcommSum, 0)(data.data(), self.comm),
                   hcommInvalidUsage, "rank 1 called", odd.shown,
                   "Reduce(count 8, float32, sum, root 0)", "Broadcast(count 77");
      EXPECT_LT(watch.elapsed(), 1s);
    });
  }
}

TEST_P(Mismatches, OfAnAlltoAllvCountNameThePair) {
  for (const size_t sent : {0, 5, 400000}) {
    for (const char* algorithm : {"ONE_SHOT", "SINGLE_COPY"}) {
      runRanks({3, GetParam(), algorithm}, [&](Rank& self) {
        std::vector<size_t> sendCounts(3, 4);
        const std::vector<size_t> recvCounts(3, 4), offsets{0, 4, 8};
        if (self.rank == 0) sendCounts[2] = sent;
        std::vector<char> input(8 + std::max<size_t>(sent, 4)), output(12);
        hcommResult_t result =
            hcommAlltoAllv(input.data(), sendCounts.data(), offsets.data(), output.data(),
                           recvCounts.data(), offsets.data(), hcommChar, self.comm, nullptr);
        // A rank that got all it needed may hear of it only at its next call.
        if (result == hcommSuccess && self.rank != 2) result = hcommBarrier(self.comm, nullptr);
        EXPECT_FAILS(result, hcommInvalidUsage,
                     "rank 0 sends " + std::to_string(sent) + " bytes to rank 2, which expects 4");
      });
    }
  }
}

// Two ranks keep their counts in their headers, and a tiny part too.
TEST_P(Mismatches, OfAnAlltoAllvCountOfTwoRanksAreSeenWhicheverAlgorithmsTheyChose) {
  for (const size_t sent : {0, 5, 41, 400000}) {
    runRanks({.engine = GetParam()}, [&](Rank& self) {
      const std::vector<size_t> sendCounts{4, self.rank == 0 ? sent : 4};
      const std::vector<size_t> recvCounts{4, 4}, offsets{0, 4};
      std::vector<char> input(4 + std::max<size_t>(sent, 4)), output(8);
      const auto exchange = [&](const size_t* counts) {
        return hcommAlltoAllv(input.data(), counts, offsets.data(), output.data(),
                              recvCounts.data(), offsets.data(), hcommChar, self.comm, nullptr);
      };
      ASSERT_OK(exchange(recvCounts.data()));
      EXPECT_EQ(self.lastAlgorithm(), "INLINE");
      hcommResult_t result = exchange(sendCounts.data());
      if (result == hcommSuccess && self.rank == 0) result = hcommBarrier(self.comm, nullptr);
      EXPECT_FAILS(result, hcommInvalidUsage,
                   "rank 0 sends " + std::to_string(sent) + " bytes to rank 1, which expects 4");
    });
  }
}

TEST_P(Mismatches, OfASendAndItsReceiveNameThePairAndWriteNothing) {
  for (const size_t sent : {0, 5, 400000}) {
    runRanks({.engine = GetParam()}, [&](Rank& self) {
      std::vector<char> data(400000, static_cast<char>(self.rank));
      hcommResult_t result = self.rank == 0
                                 ? hcommSend(data.data(), sent, hcommChar, 1, self.comm, nullptr)
                                 : hcommRecv(data.data(), 4, hcommChar, 0, self.comm, nullptr);
      if (result == hcommSuccess && self.rank == 0) result = receiveOne(self, 1);
      EXPECT_FAILS(result, hcommInvalidUsage, "rank 0 sends " + std::to_string(sent) + " bytes",
                   "to rank 1, which expects 4");
      EXPECT_EQ(std::ranges::count(data, self.rank), data.size());
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Quick, Mismatches, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(Mismatch, AmongRanksThatOneThreadDrivesIsReportedWithinASecond) {
  runProcesses({.ranks = 1}, [](int /*process*/) {
    setenv("HCOMM_ALGO", "DIRECT", 1);
    std::array<hcommComm_t, 4> comms{};
    std::array<void*, 4> data{};
    std::array<hcommWindow_t, 4> windows{};
    ASSERT_OK(hcommCommInitAll(comms.data(), 4, nullptr));
    ASSERT_OK(hcommGroupStart());
    for (int rank = 0; rank < 4; ++rank) {
      ASSERT_OK(hcommMemAlloc(&data[rank], 4096));
      ASSERT_OK(hcommCommWindowRegister(comms[rank], data[rank], 4096, &windows[rank], 1));
    }
    ASSERT_OK(hcommGroupEnd());
    const Stopwatch watch;
    ASSERT_OK(hcommGroupStart());
    for (int rank = 0; rank < 4; ++rank) {
      ASSERT_OK(hcommAllReduce(data[rank], data[rank], 500 + rank / 3, hcommInt, hcommSum,
                               comms[rank], nullptr));
    }
    EXPECT_FAILS(hcommGroupEnd(), hcommInvalidUsage, "count 501");
    EXPECT_LT(watch.elapsed(), 1s);
  });
}

}  // namespace
}  // namespace hcomm::test
