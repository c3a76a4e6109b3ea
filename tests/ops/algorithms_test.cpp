// The library's algorithms pass the checker.
#include <gtest/gtest.h>

#include "matrix/verify_run.h"

namespace hcomm::inspect {
namespace {

template <class Ranks = int>
VerifyRun expectNoFault(const CaseFilter& filter, const std::vector<Ranks>& rankMaps,
                        const std::vector<uint64_t>& stagings = defaultStagings()) {
  VerifyRun verifyRun;
  for (const Ranks& rankMap : rankMaps) {
    for (const uint64_t staging : stagings) verifyRun.add(filter, rankMap, staging);
  }
  for (const std::string& finding : verifyRun.findings) ADD_FAILURE() << finding;
  EXPECT_GT(verifyRun.totalCalls(), 0);
  return verifyRun;
}

// A matrix that quietly skipped its Cases would find no fault either.
void expectEverythingCovered(const VerifyRun& verifyRun) {
  const size_t onOneHost = kAlgorithmNames.size() - 2;
  EXPECT_EQ(verifyRun.successions.size(), onOneHost * onOneHost);
  EXPECT_TRUE(verifyRun.calls.contains({Collective::kBarrier, Algorithm::kBarrier}));
  for (size_t index = 1; index < kCollectiveTraits.size(); ++index) {
    EXPECT_TRUE(verifyRun.calls.contains({static_cast<Collective>(index), Algorithm::kOneShot}))
        << kCollectiveTraits[index].name;
  }
}

void expectHostsCovered(const VerifyRun& verifyRun) {
  using enum Collective;
  for (size_t index = 1; index < kCollectiveTraits.size(); ++index) {
    const auto each = static_cast<Collective>(index);
    if (each == kAlltoAllDetour || each == kReduceScatterDetour) continue;
    EXPECT_TRUE(verifyRun.calls.contains({each, Algorithm::kOneShot}))
        << kCollectiveTraits[index].name;
  }
  for (const Collective each : {kAllReduce, kReduce, kReduceScatter, kAllGather}) {
    EXPECT_TRUE(verifyRun.calls.contains({each, Algorithm::kRing}));
    EXPECT_TRUE(verifyRun.calls.contains({each, Algorithm::kInline}));
    EXPECT_EQ(verifyRun.calls.contains({each, Algorithm::kDoubling}),
              each == kAllReduce || each == kReduce);
  }
}

TEST(Algorithms, PassTheQuickMatrixAcrossHosts) {
  expectHostsCovered(expectNoFault({.quick = true}, defaultRankMaps(true)));
}

// The widest partials and the factors leave a chunk less than a cache line.
TEST(Algorithms, FitARingInTheLeastStaging) {
  expectNoFault({.collectives = {Collective::kReduceScatter},
                 .algorithms = {Algorithm::kRing},
                 .counts = {1, 17}},
                std::vector{RankMap(Setting{"--hosts", "8+8"})}, {4 * kKiB});
}

TEST(Algorithms, PassTheQuickMatrix) {
  std::vector<int> rankCounts = defaultRankCounts();
  // The largest costs more than all the others together, so it gets only the default staging.
  expectNoFault({.quick = true}, {rankCounts.back()}, {Config().stagingBytes});
  rankCounts.pop_back();
  expectEverythingCovered(expectNoFault({.quick = true}, rankCounts));
}

TEST(Algorithms, PassAtGigabyteSizes) {
  expectNoFault({.collectives = {Collective::kAllReduce}, .counts = {kGiB + 1}, .quick = true}, {3},
                {64 * kMiB});
}

TEST(LongAlgorithms, PassTheWholeMatrixAcrossHosts) {
  expectHostsCovered(expectNoFault({}, defaultRankMaps(false)));
}

TEST(LongAlgorithms, PassTheWholeMatrix) {
  expectEverythingCovered(expectNoFault({}, defaultRankCounts()));
}

}  // namespace
}  // namespace hcomm::inspect
