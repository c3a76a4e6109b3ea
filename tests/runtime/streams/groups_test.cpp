// Groups, and the calls that make communicators out of others.
#include <thread>

#include "core/scope_exit.h"
#include "support/collective_case.h"

namespace hcomm::test {
namespace {

Rank rankOf(hcommComm_t comm) {
  Rank self{-1, -1, comm};
  EXPECT_OK(hcommCommUserRank(comm, &self.rank));
  EXPECT_OK(hcommCommCount(comm, &self.ranks));
  return self;
}

// The ranks that a communicator's members have in its parent, in its own order.
std::vector<int> parentRanksOf(hcommComm_t comm, const Rank& parent) {
  std::vector<int> ranks(rankOf(comm).ranks);
  EXPECT_OK(hcommAllGather(&parent.rank, ranks.data(), 1, hcommInt, comm, nullptr));
  return ranks;
}

// The thread_local is older than the library's own state for the thread.
TEST(Groups, WorkAndReportErrorsInADestructorAtTheEndOfAThread) {
  runRanks({.ranks = 1}, [](Rank& self) {
    const auto sendToSelf = [&] {
      const std::array sent{1, 2, 3};
      std::array<int, sent.size()> received{};
      EXPECT_OK(hcommGroupStart());
      for (size_t index = 0; index < sent.size(); ++index) {
        EXPECT_OK(hcommSend(&sent[index], 1, hcommInt, 0, self.comm, nullptr));
        EXPECT_OK(hcommRecv(&received[index], 1, hcommInt, 0, self.comm, nullptr));
      }
      EXPECT_OK(hcommGroupEnd());
      EXPECT_EQ(received, sent);
      EXPECT_FAILS(hcommGroupEnd(), hcommInvalidUsage, "no open hcommGroupStart");
    };
    std::thread([&] {
      thread_local const ScopeExit last(sendToSelf);
      sendToSelf();
    }).join();
  });
}

TEST(Groups, NestAndStartNothingUntilTheOutermostEnds) {
  runRanks({.ranks = 1}, [](Rank& self) {
    const int one = 1;
    int result = 0;
    ASSERT_OK(hcommGroupStart());
    ASSERT_OK(hcommGroupStart());
    ASSERT_OK(hcommAllReduce(&one, &result, 1, hcommInt, hcommSum, self.comm, nullptr));
    EXPECT_FAILS(hcommSend(&one, 1, hcommInt, 5, self.comm, nullptr), hcommInvalidArgument,
                 "peer is 5");
    ASSERT_OK(hcommGroupEnd());
    EXPECT_EQ(result, 0);
    ASSERT_OK(hcommGroupEnd());
    EXPECT_EQ(result, 1);
    EXPECT_FAILS(hcommGroupEnd(), hcommInvalidUsage, "no open hcommGroupStart");
  });
}

TEST(Groups, LetRanksUseTwoCommunicatorsInOppositeOrders) {
  runRanks({}, [](Rank& self) {
    std::array<hcommComm_t, 2> comms{self.comm};
    ASSERT_OK(hcommCommSplit(self.comm, 0, 0, &comms[1], nullptr));
    std::array<int, 2> values{1, 10};
    ASSERT_OK(hcommGroupStart());
    for (const int which : {self.rank, 1 - self.rank}) {
      ASSERT_OK(hcommAllReduce(&values[which], &values[which], 1, hcommInt, hcommSum, comms[which],
                               nullptr));
    }
    ASSERT_OK(hcommGroupEnd());
    EXPECT_THAT(values, testing::ElementsAre(2, 20));
  });
}

TEST(Groups, StartNothingIfAHandleWasDestroyedMeanwhile) {
  runRanks({.ranks = 1}, [](Rank& self) {
    hcommStream_t stream = nullptr;
    ASSERT_OK(hcommStreamCreate(&stream));
    ASSERT_OK(hcommGroupStart());
    ASSERT_OK(hcommBarrier(self.comm, stream));
    ASSERT_OK(hcommStreamDestroy(stream));
    EXPECT_FAILS(hcommGroupEnd(), hcommInvalidArgument, "stream has been destroyed");
    EXPECT_TRUE(passes(self, {.count = 10}));
  });
}

class OneThread : public testing::TestWithParam<const char*> {};

TEST_P(OneThread, InitialisesSplitsAndDrivesSeveralRanks) {
  runProcesses({.ranks = 1}, [](int /*process*/) {
    constexpr int kRanks = 4;
    constexpr size_t kCount = 1 << 20;
    const auto forAll = [](const auto& call) {
      ASSERT_OK(hcommGroupStart());
      for (int rank = 0; rank < kRanks; ++rank) ASSERT_OK(call(rank));
      ASSERT_OK(hcommGroupEnd());
    };
    const hcommUniqueId id = newId();
    hcommConfig_t config = Job{.engine = GetParam()}.config();
    std::array<hcommComm_t, kRanks> comms{}, halves{};
    std::array<hcommWindow_t, kRanks> windows{};
    std::array<int*, kRanks> data{};
    for (int rank = 0; rank < kRanks; ++rank) {
      ASSERT_OK(hcommMemAlloc(reinterpret_cast<void**>(&data[rank]), kCount * sizeof(int)));
      std::fill_n(data[rank], kCount, 1 << rank);
    }
    forAll(
        [&](int rank) { return hcommCommInitRankConfig(&comms[rank], kRanks, id, rank, &config); });
    forAll(
        [&](int rank) { return hcommCommSplit(comms[rank], rank % 2, 0, &halves[rank], nullptr); });
    forAll([&](int rank) {
      return hcommCommWindowRegister(comms[rank], data[rank], kCount * sizeof(int), &windows[rank],
                                     1);
    });
    const auto sumOver = [&](const auto& each) {
      forAll([&](int rank) {
        return hcommAllReduce(data[rank], data[rank], kCount, hcommInt, hcommSum, each[rank],
                              nullptr);
      });
    };
    sumOver(halves);
    EXPECT_EQ(std::count(data[3], data[3] + kCount, 2 + 8), kCount);
    sumOver(comms);
    EXPECT_EQ(std::count(data[0], data[0] + kCount, 30), kCount);
    EXPECT_EQ(rankOf(halves[1]).lastEngine(), GetParam());
    EXPECT_EQ(rankOf(comms[1]).lastAlgorithm(), "DIRECT");
    for (const hcommComm_t comm : comms) EXPECT_OK(hcommCommDestroy(comm));
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, OneThread, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(InitAll, MakesEveryRankInThisProcess) {
  runProcesses({.ranks = 1}, [](int /*process*/) {
    std::array<hcommComm_t, 3> comms{};
    EXPECT_FAILS(hcommCommInitAll(comms.data(), 0, nullptr), hcommInvalidArgument, "nranks is 0");
    ASSERT_OK(hcommCommInitAll(comms.data(), 3, nullptr));
    const std::array<Stream, 3> streams;
    std::array<int, 3> values{1, 2, 3};
    for (int rank = 0; rank < 3; ++rank) {
      EXPECT_EQ(rankOf(comms[rank]).rank, rank);
      ASSERT_OK(hcommAllReduce(&values[rank], &values[rank], 1, hcommInt, hcommSum, comms[rank],
                               streams[rank]));
    }
    for (const Stream& stream : streams) ASSERT_OK(hcommStreamSynchronize(stream));
    EXPECT_THAT(values, testing::Each(6));
  });
}

TEST(Split, GroupsByColorAndOrdersByKeyAndThenByRank) {
  runRanks({.ranks = 6, .engine = "HOST"}, [](Rank& self) {
    constexpr std::array kColors{7, 3, HCOMM_SPLIT_NOCOLOR, 7, 3, 7};
    constexpr std::array kKeys{5, 0, 0, -2, 0, 5};
    hcommComm_t part = self.comm;
    EXPECT_FAILS(hcommCommSplit(self.comm, -2, 0, &part, nullptr), hcommInvalidArgument,
                 "color is -2");
    hcommConfig_t config = Job{.engine = "CCU_MS"}.config();
    ASSERT_OK(hcommCommSplit(self.comm, kColors[self.rank], kKeys[self.rank], &part,
                             kColors[self.rank] == 3 ? &config : nullptr));
    EXPECT_TRUE(passes(self, {.count = 100}));
    if (self.rank == 2) {
      EXPECT_EQ(part, nullptr);
      return;
    }
    EXPECT_EQ(parentRanksOf(part, self),
              (kColors[self.rank] == 7 ? std::vector{3, 0, 5} : std::vector{1, 4}));
    EXPECT_EQ(rankOf(part).lastEngine(), kColors[self.rank] == 7 ? "HOST" : "CCU_MS");
    ASSERT_OK(hcommCommDestroy(std::exchange(self.comm, part)));
    EXPECT_TRUE(passes(rankOf(part), {.count = 100000}));
  });
}

TEST(Shrink, LeavesOutRanksThatMakeNoCall) {
  runRanks({.ranks = 5}, [](Rank& self) {
    std::vector<int> excluded = self.rank == 1 ? std::vector{0, 3} : std::vector{3, 0};
    hcommComm_t rest = nullptr;
    const hcommResult_t result =
        hcommCommShrink(self.comm, excluded.data(), 2, &rest, nullptr, HCOMM_SHRINK_DEFAULT);
    if (self.rank == 0 || self.rank == 3) {
      EXPECT_FAILS(result, hcommInvalidArgument, "is excluded");
    } else {
      ASSERT_OK(result);
      EXPECT_THAT(parentRanksOf(rest, self), testing::ElementsAre(1, 2, 4));
    }
    EXPECT_TRUE(passes(self, {.count = 100}));
  });
}

}  // namespace
}  // namespace hcomm::test
