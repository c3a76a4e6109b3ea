// Two ranks agree on where each stages, and never write where the other still reads.
#include "transport/sync/pair_staging.h"

#include <random>

#include "support/collective_case.h"
#include "support/internals.h"
#include "support/pretend_machine.h"
#include "support/write_trap.h"

namespace hcomm::test {
namespace {

class PairStaging : public testing::TestWithParam<const char*> {
  PretendMachine ownCores_{"BLOCKED"};
};
INSTANTIATE_TEST_SUITE_P(, PairStaging, testing::ValuesIn(kEngines), kNamedByEngine);

TEST(PairAreas, AreTradedAfterACallUnlessItKeepsThemOrIsDropped) {
  runRanks({}, [](Rank& self) {
    using enum plan::Stages;
    transport::PairStaging staging(*internals(self).devComm().segment);
    const auto first = staging.open(kKept, kKiB);
    EXPECT_EQ(staging.open(kSentOneWay, kKiB), first);
    EXPECT_TRUE(staging.isWarm());
    const auto traded = staging.open(kSentOneWay, kKiB);
    EXPECT_NE(traded, first);
    EXPECT_FALSE(staging.isWarm());
    EXPECT_EQ(staging.open(kReceivedOneWay, kKiB), first);
    EXPECT_EQ(staging.open(kSentOneWay, 2 * kKiB), traded);
    EXPECT_FALSE(staging.isWarm());  // Half of it was not read.
    staging.drop();
    EXPECT_EQ(staging.open(kTraded, kKiB), traded);
    EXPECT_EQ(staging.open(kTraded, kKiB), first);
  });
}

// A call is restarted if only one rank has a window, and then only the other has taken an area.
TEST_P(PairStaging, SurvivesAnyOrderOfRootsOtherCallsAndRestarts) {
  runRanks(
      {.engine = GetParam(), .algorithm = "DIRECT", .stagingBytes = 64 * kKiB}, [](Rank& self) {
        const std::span<std::byte> arena = registeredArena(self, kMiB);
        std::mt19937 random(1);
        for (uint64_t call = 0; call < 400; ++call) {
          constexpr std::array kKinds{Collective::kBroadcast, Collective::kGather,
                                      Collective::kScatter,   Collective::kReduce,
                                      Collective::kAllGather, Collective::kAllReduce,
                                      Collective::kAlltoAllv};
          CollectiveCase testCase{.collective = kKinds[random() % kKinds.size()], .seed = call};
          testCase.count = 20 + random() % 12000;
          testCase.root = static_cast<int>(random() % 2);
          internals(self).devComm().flags.distance().assume(random() % 2 == 0);
          if (random() % 6 == static_cast<unsigned>(self.rank)) {
            testCase.inputArena = arena.first(arena.size() / 2);
            testCase.outputArena = arena.last(arena.size() / 2);
          }
          ASSERT_TRUE(passes(self, testCase));
        }
        EXPECT_GT(self.counter("retries"), 0);
      });
}

// Rank 1 freezes at its last copy out of the first call's staging.
TEST_P(PairStaging, LetsARankStageItsNextCallWhileItsPeerStillReads) {
  constexpr size_t kBlock = 64 * kKiB;
  using Call = hcommResult_t (*)(std::byte * in, std::byte * out, hcommComm_t, hcommStream_t);
  // Each gives rank 1 a KiB from rank 0, and only that, at the end of its output's first block.
  const std::array<std::pair<const char*, Call>, 3> calls{{
      {"ONE_SHOT",
       [](auto in, auto out, auto comm, auto stream) {
         return hcommBroadcast(in, out + kBlock - kKiB, kKiB, hcommUint8, 0, comm, stream);
       }},
      {"ONE_SHOT",
       [](auto in, auto out, auto comm, auto stream) {
         return hcommAllGather(in, out + kBlock - kKiB, kKiB, hcommUint8, comm, stream);
       }},
      {"TWO_SHOT",
       [](auto in, auto out, auto comm, auto stream) {
         return hcommAllReduce(in, out + kBlock - kKiB, 2 * kKiB, hcommUint8, hcommMax, comm,
                               stream);
       }},
  }};
  for (const auto& first : calls) {
    for (const auto& second : calls) {
      if (std::string_view(first.first) != second.first) continue;
      WriteTrap trap;
      runRanks({.engine = GetParam(), .algorithm = first.first}, [&](Rank& self) {
        alignas(kBlock) static std::array<std::byte, 2 * kBlock> out;
        const std::span fromRankZero = std::span(out).subspan(kBlock - kKiB, kKiB);
        const Stream stream;
        if (self.rank == 1) trap.setOnPages(std::span(out).first(kBlock));
        std::vector in(2 * kKiB, self.rank == 0 ? std::byte{1} : std::byte{0});
        ASSERT_OK(first.second(in.data(), out.data(), self.comm, nullptr));
        EXPECT_EQ(std::ranges::count(fromRankZero, std::byte{1}), kKiB);

        if (self.rank == 0) std::ranges::fill(in, std::byte{2});
        const uint64_t written = self.counter("bytes_written");
        ASSERT_OK(second.second(in.data(), out.data(), self.comm, stream));
        if (self.rank == 0) {
          trap.awaitFrozen();
          while (self.counter("bytes_written") == written) hcommStreamQuery(stream);
          trap.resume();
        }
        ASSERT_OK(hcommStreamSynchronize(stream));
        EXPECT_EQ(std::ranges::count(fromRankZero, std::byte{2}), kKiB);
      });
    }
  }
}

}  // namespace
}  // namespace hcomm::test
