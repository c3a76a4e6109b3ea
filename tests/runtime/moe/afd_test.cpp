// a2e and e2a.
#include <deque>

#include "moe_test.h"

namespace hcomm::test {
namespace {

using testing::ElementsAre;

hcommAfdConfig_t intConfig(int expertRanks, int depth = 1) {
  hcommAfdConfig_t config = HCOMM_AFD_CONFIG_INITIALIZER;
  config.expertRanks = expertRanks;
  config.maxTokens = 3;
  config.hidden = 1;
  config.depth = depth;
  config.sendType = config.returnType = hcommInt32;
  return config;
}

// An AFD of intConfig().
struct IntAfd {
  IntAfd(const Rank& self, int expertRanks, int depth = 1) : expert(self.rank < expertRanks) {
    const hcommAfdConfig_t config = intConfig(expertRanks, depth);
    EXPECT_OK(hcommAfdCreate(&handle, self.comm, &config));
  }
  IntAfd(const IntAfd&) = delete;
  IntAfd& operator=(const IntAfd&) = delete;
  ~IntAfd() { EXPECT_OK(hcommAfdDestroy(handle)); }

  hcommResult_t a2e(hcommStream_t stream = nullptr) {
    return expert ? hcommA2e(handle, nullptr, nullptr, nullptr, 0, rows.data(), nullptr, nullptr,
                             sizes.data(), mask.data(), stream)
                  : hcommA2e(handle, x.data(), nullptr, nullptr, static_cast<int>(x.size()),
                             nullptr, nullptr, nullptr, nullptr, nullptr, stream);
  }
  hcommResult_t e2a(hcommStream_t stream = nullptr) {
    return hcommE2a(handle, expert ? rows.data() : nullptr, expert ? nullptr : x.data(), stream);
  }

  hcommAfd_t handle = nullptr;
  bool expert;
  std::vector<int> x{7};
  std::vector<int> rows = std::vector<int>(6, -9), sizes{-9, -9};
  std::vector<uint8_t> mask = std::vector<uint8_t>(6, 9);
};

// One round trip of a random test case, with what each rank must get.
class Trip {
 public:
  Trip(const hcommAfdConfig_t& config, const Rank& self, uint64_t seed)
      : config_(config), expert_(self.rank < config.expertRanks), seed_(seed) {
    if (!expert_) {
      sent_ = batchOf(self.rank);
      answers_.resize(sent_.answers.size(), kUntouched);
      return;
    }
    const int attention = self.ranks - config.expertRanks;
    const int slots = (attention + config.expertRanks - 1) / config.expertRanks;
    expectedSizes_.resize(slots);
    for (int rank = config.expertRanks; rank < self.ranks; ++rank) {
      if (rank % config.expertRanks != self.rank) continue;
      const Batch batch = batchOf(rank);
      expectedSizes_.at(rank / config.expertRanks - 1) = batch.tokens;
      append(sent_.x, batch.x);
      append(sent_.ids, batch.ids);
      append(sent_.scales, batch.scales);
      append(sent_.answers, batch.answers);
      sent_.tokens += batch.tokens;
    }
    const size_t room = slots * config.maxTokens;
    sent_.x.resize(room * config.hidden * sizeOf(sendType()), kUntouched);
    sent_.ids.resize(room * gate(), -1);
    sent_.scales.resize(room * gate(), 0);
    got_ = {0, Elements(sent_.x.size(), kUntouched), std::vector(room * gate(), 77),
            std::vector(room * gate(), 77.0F)};
    sizes_.resize(slots, -1);
    mask_.resize(room, 9);
  }

  hcommResult_t a2e(hcommAfd_t afd, hcommStream_t stream) {
    return expert_ ? hcommA2e(afd, nullptr, nullptr, nullptr, 0, got_.x.data(), got_.ids.data(),
                              got_.scales.data(), sizes_.data(), mask_.data(), stream)
                   : hcommA2e(afd, sent_.x.data(), sent_.ids.data(), sent_.scales.data(),
                              sent_.tokens, nullptr, nullptr, nullptr, nullptr, nullptr, stream);
  }

  hcommResult_t e2a(hcommAfd_t afd, hcommStream_t stream) {
    return hcommE2a(afd, expert_ ? sent_.answers.data() : nullptr, answers_.data(), stream);
  }

  void check() const {
    if (!expert_) {
      EXPECT_TRUE(answers_ == sent_.answers);
      return;
    }
    EXPECT_TRUE(got_.x == sent_.x);
    EXPECT_EQ(got_.ids, sent_.ids);
    EXPECT_EQ(got_.scales, sent_.scales);
    EXPECT_EQ(sizes_, expectedSizes_);
    std::vector<uint8_t> mask(sent_.tokens, 1);
    mask.resize(mask_.size());
    EXPECT_EQ(mask_, mask);
  }

 private:
  struct Batch {
    int tokens = 0;
    Elements x;
    std::vector<int32_t> ids;
    std::vector<float> scales;
    Elements answers;
  };

  size_t gate() const { return config_.computeGate * config_.topk; }
  DataType sendType() const { return static_cast<DataType>(config_.sendType); }

  Batch batchOf(int rank) const {
    std::mt19937_64 random(seed_ * HCOMM_MAX_RANKS + rank);
    const int tokens =
        std::clamp(static_cast<int>(random() % (2 * config_.maxTokens + 1)) - config_.maxTokens / 2,
                   0, config_.maxTokens);
    const auto bytes = [&](hcommDataType_t type) {
      return randomElements(DataType::kUint8,
                            tokens * config_.hidden * sizeOf(static_cast<DataType>(type)),
                            random());
    };
    Batch batch{tokens, bytes(config_.sendType), {}, {}, bytes(config_.returnType)};
    for (size_t index = 0; index < tokens * gate(); ++index) {
      batch.ids.push_back(static_cast<int32_t>(random() % 256));
      batch.scales.push_back(static_cast<float>(random() % 1000 + 1));
    }
    return batch;
  }

  hcommAfdConfig_t config_;
  bool expert_;
  uint64_t seed_;
  Batch sent_, got_;
  Elements answers_;
  std::vector<int32_t> sizes_, expectedSizes_;
  std::vector<uint8_t> mask_;
};

// Every rank makes the same calls, but queues them and dawdles in its own way.
void runTrips(const Rank& self, int expertRanks, uint64_t seed, int trips) {
  std::mt19937_64 common(seed);
  std::mt19937_64 own(seed + 1 + self.rank);
  const auto pick = [&]<class T>(std::initializer_list<T> list) {
    return list.begin()[common() % list.size()];
  };
  const hcommAfdConfig_t config{sizeof config,
                                expertRanks,
                                pick({1, 5, 40}),
                                pick({1, 33, 1500}),
                                pick({1, 3, 8}),
                                static_cast<int>(seed % 2),
                                pick({1, 2, 3}),
                                pick({hcommInt8, hcommBfloat16, hcommFloat64}),
                                pick({hcommBfloat16, hcommFloat32})};
  hcommAfd_t afd = nullptr;
  ASSERT_OK(hcommAfdCreate(&afd, self.comm, &config));
  const std::array<Stream, 2> streams;
  const bool slow = (self.rank < expertRanks) == (seed / 2 % 2 == 0);
  const auto somewhere = [&]() -> hcommStream_t {
    if (slow) std::this_thread::sleep_for(own() % 600 * 1us);
    const size_t choice = own() % 4;
    return choice < streams.size() ? streams[choice] : hcommStream_t();
  };
  std::deque<Trip> all;
  for (int answered = 0; answered < trips;) {
    const int outstanding = static_cast<int>(all.size()) - answered;
    const bool canSend = outstanding < config.depth && std::ssize(all) < trips;
    if (canSend && (outstanding == 0 || common() % 3 != 0)) {
      ASSERT_OK(all.emplace_back(config, self, common() % 1000000).a2e(afd, somewhere()));
    } else {
      ASSERT_OK(all[answered++].e2a(afd, somewhere()));
    }
  }
  ASSERT_OK(hcommAfdDestroy(afd));
  for (const Stream& stream : streams) ASSERT_OK(hcommStreamSynchronize(stream));
  for (const Trip& trip : all) trip.check();
}

void runRatios(const char* engine, int seeds, int trips) {
  for (const auto& [experts, attention] :
       std::vector<std::pair<int, int>>{{1, 1}, {1, 3}, {2, 2}, {2, 3}, {2, 5}, {3, 4}}) {
    runRanks({.ranks = experts + attention, .engine = engine}, [&, experts = experts](Rank& self) {
      for (int seed = 0; seed < seeds; ++seed) {
        SCOPED_TRACE(testing::Message() << experts << " of " << self.ranks << ", seed " << seed);
        runTrips(self, experts, 100 * (self.ranks + 10 * experts) + seed, trips);
        EXPECT_EQ(self.lastEngine(), engine);
      }
    });
  }
}

class MicroBatches : public testing::TestWithParam<const char*> {};
using LongMicroBatches = MicroBatches;

TEST_P(MicroBatches, ArrivePackedInSlotOrderAndGoBackWhereTheyCameFrom) {
  runRanks({.ranks = 5, .engine = GetParam()}, [](Rank& self) {
    IntAfd afd(self, 2);
    const std::vector<std::vector<int>> batches{{}, {}, {20, 21}, {30}, {40, 41, 42}};
    afd.x = batches[self.rank];
    ASSERT_OK(afd.a2e());
    if (self.rank == 0) {
      EXPECT_THAT(afd.rows, ElementsAre(20, 21, 40, 41, 42, -9));
      EXPECT_THAT(afd.sizes, ElementsAre(2, 3));
      EXPECT_THAT(afd.mask, ElementsAre(1, 1, 1, 1, 1, 0));
    } else if (self.rank == 1) {
      EXPECT_THAT(afd.rows, ElementsAre(30, -9, -9, -9, -9, -9));
      EXPECT_THAT(afd.sizes, ElementsAre(1, 0));
    }
    for (int& row : afd.rows) row += 100;
    ASSERT_OK(afd.e2a());
    for (size_t token = 0; token < afd.x.size(); ++token) {
      EXPECT_EQ(afd.x[token], batches[self.rank][token] + 100);
    }
  });
}

TEST_P(MicroBatches, OfRandomShapesMatchTheReferenceWithSlowSendersAndSlowReceivers) {
  runRatios(GetParam(), 4, 6);
}

TEST_P(LongMicroBatches, OfRandomShapesMatchTheReference) { runRatios(GetParam(), 60, 25); }

TEST_P(MicroBatches, CrossHosts) {
  SKIP_WITHOUT_CLUSTERS();
  const Cluster cluster({0, 1, 0, 0, 2});
  runRanks(Job{.engine = GetParam()}.on(cluster), [](Rank& self) {
    for (int seed = 0; seed < 6; ++seed) runTrips(self, 2, seed, 6);
  });
}

TEST_P(MicroBatches, FromADeadRankAreAnErrorThatNamesIt) {
  runRanks({.ranks = 3, .engine = GetParam(), .killed = {1}}, [](Rank& self) {
    IntAfd afd(self, 1);
    if (self.rank == 1) raise(SIGKILL);
    if (self.rank == 0) {
      EXPECT_FAILS(afd.a2e(), hcommRemoteError, "rank 1 died");
    } else {
      ASSERT_OK(afd.a2e());
      EXPECT_FAILS(afd.e2a(), hcommRemoteError, "rank 1 died");
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Quick, MicroBatches, testing::ValuesIn(kEngines), kNamedByEngine);
INSTANTIATE_TEST_SUITE_P(Long, LongMicroBatches, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(Afd, LetsASenderRunAheadAndKeepsTheExpertRanksApart) {
  const Latch latch;
  runRanks({.ranks = 4}, [&](Rank& self) {
    IntAfd afd(self, 2, 3);
    // Rank 0 starts after rank 2 has sent three batches, and ranks 1 and 3 have finished.
    if (self.rank == 0) latch.awaitArrivals(3);
    for (int trip = 0; trip < 3; ++trip) {
      afd.x = {trip};
      ASSERT_OK(afd.a2e());
      if (afd.expert) EXPECT_EQ(afd.rows[0], trip);
    }
    if (self.rank == 2) latch.arrive();
    for (int trip = 0; trip < 3; ++trip) {
      afd.rows[0] = 10 + trip;
      ASSERT_OK(afd.e2a());
      if (!afd.expert) EXPECT_EQ(afd.x[0], 10 + trip);
    }
    latch.arrive();
  });
}

TEST(Afd, SendsOnOneStreamWhileAnotherAwaitsAnAnswer) {
  runRanks({}, [](Rank& self) {
    IntAfd afd(self, 1, 2);
    if (afd.expert) {
      for (const auto call : {&IntAfd::a2e, &IntAfd::a2e, &IntAfd::e2a, &IntAfd::e2a}) {
        ASSERT_OK((afd.*call)(nullptr));
      }
      return;
    }
    const std::array<Stream, 2> streams;
    std::array<int, 2> x{5, 6};
    for (int trip = 0; trip < 2; ++trip) {
      ASSERT_OK(hcommA2e(afd.handle, &x[trip], nullptr, nullptr, 1, nullptr, nullptr, nullptr,
                         nullptr, nullptr, streams[trip]));
      ASSERT_OK(hcommE2a(afd.handle, nullptr, &x[trip], streams[trip]));
    }
    for (const Stream& stream : streams) ASSERT_OK(hcommStreamSynchronize(stream));
    EXPECT_THAT(x, ElementsAre(6, 6));
  });
}

TEST(Afd, RunsInAGraphThatCanBeRebound) {
  runRanks({}, [](Rank& self) {
    IntAfd afd(self, 1);
    const Stream stream;
    const hcommGraph_t graph = capture(stream, [&] {
      EXPECT_OK(afd.a2e(stream));
      EXPECT_OK(afd.e2a(stream));
    });
    int other = 8;
    const hcommRebinding_t rebinding{afd.x.data(), &other, sizeof other};
    for (const int expected : {7, 8, 8}) {
      ASSERT_OK(hcommGraphLaunch(graph, stream));
      ASSERT_OK(hcommStreamSynchronize(stream));
      if (afd.expert) EXPECT_EQ(afd.rows[0], expected);
      ASSERT_OK(hcommGraphRebind(graph, &rebinding, 1));
    }
    EXPECT_OK(hcommGraphDestroy(graph));
  });
}

TEST(Afd, RefusesCallsOutOfOrder) {
  for (const bool queued : {false, true}) {
    runRanks({}, [&](Rank& self) {
      IntAfd afd(self, 1, 2);
      const Stream stream;
      const hcommStream_t where = queued ? stream : hcommStream_t();
      if (afd.expert) {
        EXPECT_FAILS(afd.e2a(where), hcommInvalidUsage, "has no A2e to answer");
      } else {
        ASSERT_OK(afd.a2e());
        ASSERT_OK(afd.a2e());
        EXPECT_FAILS(afd.a2e(where), hcommInvalidUsage, "with 2 outstanding");
      }
      EXPECT_EQ(hcommStreamSynchronize(stream), queued ? hcommInvalidUsage : hcommSuccess);
    });
  }
}

TEST(Afd, RefusesBadArgumentsAndStaysUsable) {
  runRanks({}, [](Rank& self) {
    hcommAfd_t refused = nullptr;
    const auto create = [&](int hcommAfdConfig_t::*field, int value) {
      hcommAfdConfig_t config = intConfig(1);
      config.maxTokens = 1 << 30;
      config.*field = value;
      return hcommAfdCreate(&refused, self.comm, &config);
    };
    EXPECT_FAILS(create(&hcommAfdConfig_t::expertRanks, 2), hcommInvalidArgument, "half of the 2");
    EXPECT_FAILS(create(&hcommAfdConfig_t::depth, 0), hcommInvalidArgument, "depth is 0");
    EXPECT_FAILS(create(&hcommAfdConfig_t::computeGate, 2), hcommInvalidArgument,
                 "computeGate is 2");
    EXPECT_FAILS(create(&hcommAfdConfig_t::hidden, INT_MAX), hcommInvalidArgument,
                 "no memory holds");

    IntAfd afd(self, 1);
    if (afd.expert) {
      EXPECT_FAILS(hcommA2e(afd.handle, nullptr, nullptr, nullptr, 0, afd.rows.data(), nullptr,
                            nullptr, &afd.rows[2], afd.mask.data(), nullptr),
                   hcommInvalidArgument, "expandX and attnBatchSizes overlap");
    } else {
      afd.x.resize(4);
      EXPECT_FAILS(afd.a2e(), hcommInvalidArgument, "tokens is 4");
      afd.x.resize(1);
    }
    ASSERT_OK(afd.a2e());
    EXPECT_FAILS(hcommE2a(afd.handle, nullptr, nullptr, nullptr), hcommInvalidArgument, "is NULL");
    EXPECT_FAILS(hcommE2a(afd.handle, afd.rows.data(), afd.x.data(), nullptr), hcommInvalidArgument,
                 "must be NULL");
    ASSERT_OK(afd.e2a());
    const hcommAfd_t stale = std::exchange(afd.handle, nullptr);
    ASSERT_OK(hcommAfdDestroy(stale));
    EXPECT_FAILS(hcommAfdDestroy(stale), hcommInvalidArgument, "destroyed");
  });
}

TEST(Afd, OfDifferingConfigurationsFailsOnEveryRank) {
  runRanks({.ranks = 3}, [](Rank& self) {
    const hcommAfdConfig_t config = intConfig(1, self.rank == 2 ? 2 : 1);
    hcommAfd_t afd = nullptr;
    EXPECT_FAILS(hcommAfdCreate(&afd, self.comm, &config), hcommInvalidUsage, "depth 1", "rank 2",
                 "depth 2");
  });
}

TEST(Afd, NamesAPeerThatIsAbsentOrHasDestroyedIt) {
  for (const bool destroys : {false, true}) {
    const Latch latch;
    runRanks({.timeout = destroys ? 60 : 2.0}, [&](Rank& self) {
      IntAfd afd(self, 1);
      if (afd.expert) {
        EXPECT_FAILS(afd.a2e(), destroys ? hcommRemoteError : hcommTimeout,
                     destroys ? "rank 1 destroyed its AFD" : "in A2e for rank 1");
        return latch.arrive();
      }
      if (destroys) ASSERT_OK(hcommAfdDestroy(std::exchange(afd.handle, nullptr)));
      latch.awaitArrivals(1);
    });
  }
}

TEST(Afd, NoticesADeadRankWhileItWaitsForALiveOne) {
  const Latch latch;
  runRanks({.ranks = 3, .killed = {2}}, [&](Rank& self) {
    IntAfd afd(self, 1);
    if (self.rank == 2) raise(SIGKILL);
    if (self.rank == 1) return latch.awaitArrivals(1);
    EXPECT_FAILS(afd.a2e(), hcommRemoteError, "rank 2 died");
    latch.arrive();
  });
}

TEST(Afd, GivesEachWaitTheWholeTimeout) {
  runRanks({}, [](Rank& self) {
    IntAfd afd(self, 1, 2);
    ASSERT_OK(hcommCommSetTimeout(self.comm, 1));
    for (int trip = 0; trip < 6; ++trip) {
      ASSERT_OK(afd.a2e());
      if (afd.expert) std::this_thread::sleep_for(20ms);
      ASSERT_OK(afd.e2a());
      if (trip == 3) ASSERT_OK(hcommCommSetTimeout(self.comm, 60));
      if (trip == 3) std::this_thread::sleep_for(1100ms);
      if (trip == 3) ASSERT_OK(hcommBarrier(self.comm, nullptr));
      ASSERT_OK(hcommCommSetTimeout(self.comm, 1));
    }
  });
}

TEST(Afd, SendsNoAnswerThatARefusedCallWasToHaveWritten) {
  runRanks({}, [](Rank& self) {
    IntAfd afd(self, 1);
    hcommComm_t alone = nullptr;
    ASSERT_OK(hcommCommSplit(self.comm, self.rank, 0, &alone, nullptr));
    ASSERT_OK(afd.a2e());
    if (!afd.expert) {
      EXPECT_FAILS(afd.e2a(), hcommInvalidUsage, "left out E2a", "needs room for 1 rows");
    } else {
      const Stream stream;
      const hcommDispatchConfig_t config{sizeof config, 1, 1, 1, hcommInt32, hcommQuantNone};
      const int id = 0;
      size_t count = 0;
      hcommRouting_t routing = nullptr;
      ASSERT_OK(hcommDispatch(&config, afd.rows.data(), &id, 1, nullptr, nullptr, 0, &count,
                              &routing, alone, stream));

      afd.e2a(stream);  // It may fail at once, or with the stream.
      EXPECT_EQ(hcommStreamSynchronize(stream), hcommInvalidArgument);
    }
    EXPECT_OK(hcommCommDestroy(alone));
  });
}

TEST(Afd, AnswersIntoNoMoreThanARebindingCovers) {
  runRanks({}, [](Rank& self) {
    IntAfd afd(self, 1);
    afd.x = {1, 2};
    ASSERT_OK(afd.a2e());
    if (afd.expert) {
      EXPECT_OK(afd.e2a());
      return;
    }
    const Stream stream;
    const hcommGraph_t graph = capture(stream, [&] { EXPECT_OK(afd.e2a(stream)); });
    int one = 0;
    const hcommRebinding_t rebinding{afd.x.data(), &one, sizeof one};
    ASSERT_OK(hcommGraphRebind(graph, &rebinding, 1));
    ASSERT_OK(hcommGraphLaunch(graph, stream));
    EXPECT_FAILS(hcommStreamSynchronize(stream), hcommInvalidUsage, "room for 1 rows");
  });
}

TEST(Afd, CanBeAbortedWhileItWaits) {
  const Latch latch;
  runRanks({}, [&](Rank& self) {
    IntAfd afd(self, 1);
    if (!afd.expert) return latch.awaitArrivals(1);
    std::jthread aborter([comm = std::exchange(self.comm, nullptr)] {
      std::this_thread::sleep_for(20ms);
      EXPECT_OK(hcommCommAbort(comm));
    });
    EXPECT_FAILS(afd.a2e(), hcommInvalidUsage, "aborted");
    latch.arrive();
  });
}

TEST(Afd, NeedsOnlyTheLinksToItsExpertRanks) {
  const TopologyFile file(3, {{1, 2}});
  runRanks({.ranks = 3}, [](Rank& self) {
    IntAfd afd(self, 1);
    ASSERT_OK(afd.a2e());
    ASSERT_OK(afd.e2a());
    if (afd.expert) EXPECT_THAT(linkBytes(self), ElementsAre(0, 12, 12));
  });
  const TopologyFile other(3, {{0, 2}});
  runRanks({.ranks = 3}, [](Rank& self) {
    const hcommAfdConfig_t config = intConfig(1);
    hcommAfd_t afd = nullptr;
    EXPECT_FAILS(hcommAfdCreate(&afd, self.comm, &config), hcommInvalidUsage,
                 "attention rank 2 needs a link to expert rank 0");
  });
}

}  // namespace
}  // namespace hcomm::test
