// A rank is killed at a random moment while ranks on several hosts make a communicator.
#include <map>
#include <optional>
#include <random>
#include <regex>
#include <set>

#include "faults/fault_test.h"
#include "support/cluster.h"

namespace hcomm::test {
namespace {

enum class Phase { kInit, kSplit, kShrink };

// The ranks that a message gives as the cause.
std::set<std::string> blamedIn(const std::string& message) {
  static const std::regex kBlame(
      R"(rank (\d+)(?: of the parent communicator)? (?:has died|died|destroyed|aborted|failed))"
      R"(|(?:for|from|with|to) rank (\d+(?:, \d+)*))");
  std::set<std::string> blamed;
  for (std::sregex_iterator found(message.begin(), message.end(), kBlame), end; found != end;
       ++found) {
    blamed.insert(found->str(1) + found->str(2));
  }
  return blamed;
}

// The new communicator numbers its ranks as the old one does. A shrink drops the last.
hcommResult_t makeCommunicator(Phase phase, const Rank& parent, const hcommUniqueId& id,
                               hcommComm_t* made) {
  hcommConfig_t config = Job{.timeout = phase == Phase::kInit ? 3.0 : 60.0}.config();
  int last = parent.ranks - 1;
  switch (phase) {
    case Phase::kInit: return hcommCommInitRankConfig(made, parent.ranks, id, parent.rank, &config);
    case Phase::kSplit: return hcommCommSplit(parent.comm, 0, 0, made, &config);
    default: return hcommCommShrink(parent.comm, &last, 1, made, &config, HCOMM_SHRINK_DEFAULT);
  }
}

// Without a victim, it returns how long the phase took.
std::chrono::microseconds runPhase(const Cluster& cluster, Phase phase, std::optional<int> victim,
                                   std::chrono::microseconds moment) {
  Job job = Job().on(cluster);
  if (victim) job.killed = {*victim};
  job.timeLimit = 30s;
  const std::array ids{idFor(job), idFor(job)};
  const Latch ready;
  const Latch microseconds;
  runProcesses(job, [&](int rank) {
    cluster.enter(cluster.hostOf(rank));
    setenv("HCOMM_DEBUG", "NONE", 1);
    Rank parent{rank, job.ranks, nullptr};
    if (phase != Phase::kInit) ASSERT_OK(join(parent, ids[0]));
    ready.arrive();
    ready.awaitArrivals(job.ranks);
    if (rank == victim) dieAfter(moment);

    hcommComm_t made = nullptr;
    if (phase != Phase::kShrink || rank != job.ranks - 1) {
      const Stopwatch watch;
      hcommResult_t result = makeCommunicator(phase, parent, ids[1], &made);
      if (rank == 0) microseconds.arrive(static_cast<int>(watch.elapsed() / 1us));
      while (victim && result == hcommSuccess) result = hcommBarrier(made, nullptr);
      if (rank == victim) pause();
      const std::string message = hcommGetLastError(nullptr);
      // One that dies before it has joined is merely absent.
      const bool absent = phase == Phase::kInit && message.find("to join") != std::string::npos;
      EXPECT_EQ(result, !victim  ? hcommSuccess
                        : absent ? hcommTimeout
                                 : hcommRemoteError)
          << message;
      if (victim) {
        EXPECT_THAT(blamedIn(message), testing::ElementsAre(std::to_string(*victim))) << message;
      }
    }
    EXPECT_OK(hcommCommDestroy(made));
    EXPECT_OK(hcommCommDestroy(parent.comm));
  });
  return std::chrono::microseconds(microseconds.arrivals());
}

void killAcrossHosts(int kills) {
  SKIP_WITHOUT_CLUSTERS();
  const std::array clusters{Cluster({0, 1, 0, 1}), Cluster({0, 0, 1, 2, 2})};
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  std::map<std::pair<int, Phase>, std::chrono::microseconds> durations;
  for (int kill = 0; kill < kills; ++kill) {
    const Cluster& cluster = clusters[kill % 2];
    const auto phase = static_cast<Phase>(kill % 3);
    auto& duration = durations[{kill % 2, phase}];
    if (duration == 0us || kill % 120 < 6) duration = runPhase(cluster, phase, std::nullopt, {});
    const int victim =
        static_cast<int>(random() % (cluster.ranks() - (phase == Phase::kShrink ? 1 : 0)));
    const std::chrono::microseconds moment(1 + random() % duration.count());
    SCOPED_TRACE(testing::Message() << "kill " << kill << ", in phase " << kill % 3 << ", of rank "
                                    << victim << " after " << moment.count() << " us");
    runPhase(cluster, phase, victim, moment);
  }
}

TEST(KillsAcrossHosts, InInitSplitAndShrinkAreBlamedOnTheDeadRank) { killAcrossHosts(6); }

TEST(LongKillsAcrossHosts, InInitSplitAndShrinkAreBlamedOnTheDeadRank) { killAcrossHosts(1000); }

}  // namespace
}  // namespace hcomm::test
