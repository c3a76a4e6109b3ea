// Sends and receives.
#include <numeric>
#include <set>
#include <thread>

#include "support/collective_case.h"
#include "support/internals.h"

namespace hcomm::test {
namespace {

using namespace std::chrono_literals;
using Values = std::vector<int>;

class SendRecv : public testing::TestWithParam<const char*> {};
using SendRecvAtFullSize = SendRecv;

// No two messages of a test, and no two places in one, hold the same.
Values messageOf(size_t count, int seed) {
  Values values(count);
  for (size_t at = 0; at < count; ++at) {
    values[at] = static_cast<int>(at * 2654435761U + seed * 40503U);
  }
  return values;
}

hcommResult_t send(const Rank& self, std::span<const int> values, int peer, int tag = 0,
                   hcommStream_t stream = nullptr) {
  return hcommSendTagged(values.data(), values.size(), hcommInt, peer, tag, self.comm, stream);
}

hcommResult_t receive(const Rank& self, std::span<int> values, int peer, int tag = 0,
                      hcommStream_t stream = nullptr, int* source = nullptr) {
  return hcommRecvTagged(values.data(), values.size(), hcommInt, peer, tag, source, self.comm,
                         stream);
}

void exchangeInRing(const Rank& self, size_t count, hcommStream_t stream = nullptr) {
  const int left = (self.rank + self.ranks - 1) % self.ranks;
  const Values sent = messageOf(count, self.rank);
  Values received(count);
  ASSERT_OK(hcommGroupStart());
  ASSERT_OK(
      hcommSend(sent.data(), count, hcommInt, (self.rank + 1) % self.ranks, self.comm, stream));
  ASSERT_OK(hcommRecv(received.data(), count, hcommInt, left, self.comm, stream));
  ASSERT_OK(hcommGroupEnd());
  ASSERT_OK(hcommStreamSynchronize(stream));
  EXPECT_TRUE(received == messageOf(count, left)) << count;
}

TEST_P(SendRecv, ArriveWholeAtSizesAroundEveryBoundaryOfTheProtocol) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    const size_t fragment = runtime::TagMatcher::kMostShortBytes / sizeof(int);
    const size_t cell = internals(self).devComm().segment->layout().cellBytes() / sizeof(int);
    const size_t direct = internals(self).planner().tuning().directFrom / sizeof(int);
    const size_t most = 2 * runtime::Copier::kPieceBytes / sizeof(int) + 3;
    const auto window = registeredArena(self, most * sizeof(int));
    std::set<std::string> seen;
    for (const bool inWindow : {false, true}) {
      for (const size_t count :
           {size_t{0}, size_t{1}, size_t{10}, size_t{11}, fragment, fragment + 1, 8 * fragment,
            8 * fragment + 1, 8 * cell, 8 * cell + 1, direct - 1, direct, most}) {
        Values values = messageOf(count, 1);
        if (self.rank == 0) {
          internals(self).p2p().distanceTo(1).assume(
              false);  // A distant peer would not read the window.
          const std::span source(inWindow ? reinterpret_cast<int*>(window.data()) : values.data(),
                                 count);
          if (inWindow) std::ranges::copy(values, source.begin());
          ASSERT_OK(send(self, source, 1));
        } else {
          Values received(count + 1, -7);
          ASSERT_OK(receive(self, std::span(received).first(count), 0));
          values.push_back(-7);
          ASSERT_TRUE(received == values) << count;
        }
        seen.insert(self.lastAlgorithm());
      }
    }
    EXPECT_THAT(seen, testing::IsSupersetOf({"INLINE", "ONE_SHOT", "DIRECT"}));
  });
}

TEST_P(SendRecv, AreExchangedWholeAtSizesAroundEachNumberOfCells) {
  for (const int ranks : {2, 3}) {
    runRanks({.ranks = ranks, .engine = GetParam()}, [](Rank& self) {
      const size_t cell = internals(self).devComm().segment->layout().cellBytes() / sizeof(int);
      for (const size_t cells : {1, 2, 9}) {
        for (const size_t count : {cells * cell - 1, cells * cell, cells * cell + 1}) {
          exchangeInRing(self, count);
        }
      }
    });
  }
}

// The sender is receiving too, and so fills a cell, which has to wait behind a later message.
TEST_P(SendRecv, OfAWholeCellCanArriveBeforeTheirReceive) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    const size_t cell = internals(self).devComm().segment->layout().cellBytes() / sizeof(int);
    for (const size_t count : {cell, cell + 1}) {
      Values large = self.rank == 0 ? messageOf(count, 1) : Values(count);
      Values small(1), reply(1);
      if (self.rank == 0) {
        ASSERT_OK(hcommGroupStart());
        ASSERT_OK(send(self, large, 1, 1));
        ASSERT_OK(send(self, small, 1, 2));
        ASSERT_OK(receive(self, reply, 1));
        ASSERT_OK(hcommGroupEnd());
      } else {
        ASSERT_OK(receive(self, small, 0, 2));
        ASSERT_OK(receive(self, large, 0, 1));
        ASSERT_OK(send(self, reply, 0));
        EXPECT_TRUE(large == messageOf(count, 1)) << count;
      }
    }
  });
}

TEST_P(SendRecv, AreMovedByTheCommunicatorsEngine) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    const uint64_t tasks = self.counter("tasks_executed");
    exchangeInRing(self, 1000);
    EXPECT_EQ(self.lastEngine(), GetParam());
    const bool microcode = self.lastEngine().starts_with("CCU");
    EXPECT_EQ(self.counter("kernel_launches"), microcode ? 2 : 0);
    EXPECT_EQ(self.counter("tasks_executed") - tasks, microcode ? 0 : 2);
  });
}

TEST_P(SendRecv, AreReadStraightFromPrivateMemoryWhenThatIsAskedFor) {
  runRanks({.engine = GetParam(), .algorithm = "SINGLE_COPY"}, [](Rank& self) {
    exchangeInRing(self, 3000001);
    EXPECT_EQ(self.lastAlgorithm(),
              internals(self).planner().tuning().machine.singleCopy ? "SINGLE_COPY" : "ONE_SHOT");
  });
}

TEST_P(SendRecv, GoRoundARingOfAnySizeInAGroup) {
  for (const int ranks : {1, 2, 5}) {
    runRanks({.ranks = ranks, .engine = GetParam()}, [](Rank& self) {
      const Stream stream;
      for (const size_t count : {0, 5, 3000, 700001}) {
        exchangeInRing(self, count);
        exchangeInRing(self, count, stream);
      }
    });
  }
}

TEST_P(SendRecv, OnSeparateStreamsBothFinishWhenEachRankSendsFirst) {
  runRanks({.engine = GetParam()}, [](Rank& self) {
    const Stream sending, receiving;
    const Values sent = messageOf(4 << 20, self.rank);
    Values received(sent.size());
    ASSERT_OK(send(self, sent, 1 - self.rank, 0, sending));
    ASSERT_OK(receive(self, received, 1 - self.rank, 0, receiving));
    ASSERT_OK(hcommStreamSynchronize(sending));
    ASSERT_OK(hcommStreamSynchronize(receiving));
    EXPECT_TRUE(received == messageOf(sent.size(), 1 - self.rank));
  });
}

TEST_P(SendRecv, StayWholeAndInOrderWith1000QueuedAheadOfASlowReader) {
  const Latch queued;
  runRanks({.engine = GetParam()}, [&](Rank& self) {
    const auto messageNumber = [](int index) {
      return messageOf(index % 50 == 0 ? 40000 : index * 7 % 300, index);
    };
    if (self.rank == 0) {
      const std::array<Stream, 3> streams;
      std::vector<Values> messages;
      messages.reserve(1000);
      for (int index = 0; index < 1000; ++index) {
        ASSERT_OK(
            send(self, messages.emplace_back(messageNumber(index)), 1, 0, streams[index / 4 % 3]));
      }
      queued.arrive();
      ASSERT_OK(hcommCommFinalize(self.comm));
      return;
    }
    queued.awaitArrivals(1);
    for (int index = 0; index < 1000; ++index) {
      if (index % 100 == 0) std::this_thread::sleep_for(3ms);
      Values received(messageNumber(index).size());
      ASSERT_OK(receive(self, received, 0));
      ASSERT_EQ(received, messageNumber(index));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, SendRecv, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(Tags, LetMessagesBeReceivedInAnotherOrderThanTheyWereSent) {
  runRanks({}, [](Rank& self) {
    constexpr int kTags = 30;
    const auto messageWith = [](int tag) {
      return messageOf(tag % 3 == 0 ? 50000 : tag * 20, tag);
    };
    std::vector<Values> messages;
    messages.reserve(kTags);
    if (self.rank == 0) {
      ASSERT_OK(hcommGroupStart());
      for (int tag = 0; tag < kTags; ++tag) {
        ASSERT_OK(send(self, messages.emplace_back(messageWith(tag)), 1, -tag));
      }
      ASSERT_OK(hcommGroupEnd());
      return;
    }
    for (int tag = kTags - 1; tag >= 0; --tag) {
      Values received(messageWith(tag).size());
      ASSERT_OK(receive(self, received, 0, -tag));
      EXPECT_EQ(received, messageWith(tag));
    }
  });
}

TEST(Receives, MatchInTheOrderIssuedButLeaveTheirBuffersAloneUntilTheirStreamsReachThem) {
  runRanks({}, [](Rank& self) {
    Values first{-1}, second{-1}, gate{0};
    if (self.rank == 0) {
      for (const int value : {1, 2}) ASSERT_OK(send(self, Values{value}, 1));
      ASSERT_OK(hcommBarrier(self.comm, nullptr));
      ASSERT_OK(send(self, gate, 1, 9));
      return;
    }
    const Stream held;
    ASSERT_OK(receive(self, gate, 0, 9, held));
    ASSERT_OK(receive(self, first, 0, 0, held));
    ASSERT_OK(receive(self, second, 0));
    EXPECT_EQ(second[0], 2);
    EXPECT_EQ(first[0], -1);
    ASSERT_OK(hcommBarrier(self.comm, nullptr));
    ASSERT_OK(hcommStreamSynchronize(held));
    EXPECT_EQ(first[0], 1);
  });
}

TEST(Receives, FromAnySourceTakeEachSendersMessagesInOrderAndSayWhoseTheyAre) {
  runRanks({.ranks = 4}, [](Rank& self) {
    for (const size_t count : {2, 30000}) {
      const int tag = static_cast<int>(count);
      Values next(self.ranks, 0);
      for (int index = 0; self.rank != 0 && index < 20; ++index) {
        ASSERT_OK(send(self, messageOf(count, self.rank * 100 + index), 0, tag));
      }
      for (int index = 0; self.rank == 0 && index < 60; ++index) {
        Values received(count);
        int source = -1;
        ASSERT_OK(receive(self, received, HCOMM_ANY_SOURCE, tag, nullptr, &source));
        ASSERT_EQ(received, messageOf(count, source * 100 + next.at(source)++));
      }
    }
  });
}

TEST(Sends, InAGroupKeepTheirOrderWhateverElseItHolds) {
  runRanks({}, [](Rank& self) {
    const Stream stream;
    const int peer = 1 - self.rank;
    // From the message of this number on, the group is no longer a batch of blocking messages.
    for (const size_t firstQueued : {0, 1, 5, 12}) {
      const auto messageNumber = [](size_t index, int sender) {
        return messageOf(index % 4 == 3 ? 20000 : index * 9, static_cast<int>(2 * index) + sender);
      };
      std::array<Values, 12> sent, received;
      ASSERT_OK(hcommGroupStart());
      for (size_t index = 0; index < sent.size(); ++index) {
        sent[index] = messageNumber(index, self.rank);
        received[index].resize(sent[index].size());
        ASSERT_OK(receive(self, received[index], peer));
        ASSERT_OK(
            send(self, sent[index], peer, 0, index == firstQueued ? stream : hcommStream_t{}));
      }
      ASSERT_OK(hcommGroupEnd());
      ASSERT_OK(hcommStreamSynchronize(stream));
      for (size_t index = 0; index < sent.size(); ++index) {
        EXPECT_TRUE(received[index] == messageNumber(index, peer)) << index;
      }
    }
  });
}

TEST(Sends, ThatAreRefusedInAGroupLeaveTheRestToRun) {
  runRanks({.ranks = 1}, [](Rank& self) {
    const Values sent = messageOf(5, 1);
    Values received(5);
    ASSERT_OK(hcommGroupStart());
    EXPECT_FAILS(send(self, sent, 7), hcommInvalidArgument, "peer is 7");
    ASSERT_OK(receive(self, received, 0));
    EXPECT_FAILS(send(self, sent, 7), hcommInvalidArgument, "peer is 7");
    ASSERT_OK(send(self, sent, 0));
    ASSERT_OK(hcommGroupEnd());
    EXPECT_EQ(received, sent);
  });
}

TEST(Sends, OfEverySizeReplayOneCachedTask) {
  runRanks({.engine = "AICPU_TS"}, [](Rank& self) {
    for (size_t count = 1; count < 400; count += 7) exchangeInRing(self, count);
    EXPECT_LE(self.counter("tasks_expanded"), 1);
  });
}

TEST(Sends, ToOneselfNeedNoGroupIfTheyAreSmall) {
  runRanks({.ranks = 1}, [](Rank& self) {
    Values received(100);
    ASSERT_OK(send(self, messageOf(100, 3), 0));
    ASSERT_OK(receive(self, received, 0));
    EXPECT_EQ(received, messageOf(100, 3));
  });
}

TEST(Sends, AndReceivesCanBlockInSeparateThreadsBesideCollectives) {
  runRanks({}, [](Rank& self) {
    std::jthread sender([&] {
      for (int index = 0; index < 50; ++index) {
        EXPECT_OK(send(self, messageOf(20000, index), 1 - self.rank));
      }
    });
    std::jthread receiver([&] {
      for (int index = 0; index < 50; ++index) {
        Values received(20000);
        EXPECT_OK(receive(self, received, 1 - self.rank));
        EXPECT_EQ(received, messageOf(20000, index));
      }
    });
    for (uint64_t seed = 0; seed < 50; ++seed) {
      EXPECT_TRUE(passes(self, {.count = 5000, .seed = seed}));
    }
  });
}

TEST(Sends, AndReceivesRefuseBadPeers) {
  runRanks({.ranks = 1}, [](Rank& self) {
    Values values(4);
    EXPECT_FAILS(send(self, values, HCOMM_ANY_SOURCE), hcommInvalidArgument, "peer is -1");
    EXPECT_FAILS(receive(self, values, 1), hcommInvalidArgument, "peer is 1");
    EXPECT_FAILS(hcommRecv(nullptr, 1, hcommInt, 0, self.comm, nullptr), hcommInvalidArgument,
                 "recv is NULL");
    exchangeInRing(self, 4);
  });
}

TEST_P(SendRecvAtFullSize, Of256MiBGoRoundARingInBoundedStaging) {
  runRanks({.ranks = 3, .engine = GetParam()}, [](Rank& self) {
    constexpr uint64_t kBytes = 256 * kMiB;
    exchangeInRing(self, kBytes / sizeof(int));
    // What was sent, what was received, and what that was compared with.
    EXPECT_LT(peakResidentBytes(), 3 * kBytes + 32 * kMiB);
  });
}

INSTANTIATE_TEST_SUITE_P(Long, SendRecvAtFullSize, testing::ValuesIn(kEngines), kNamedByEngine);

}  // namespace
}  // namespace hcomm::test
