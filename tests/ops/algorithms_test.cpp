// The library's algorithms pass the checker.
#include <gtest/gtest.h>

#include "matrix/survey.h"

namespace hcomm::inspect {
namespace {

template <class Seat = int>
Survey expectNoFault(const Selection& selection, const std::vector<Seat>& seatings,
                     const std::vector<uint64_t>& stagings = usualStagings()) {
  Survey survey;
  for (const Seat& seating : seatings) {
    for (const uint64_t staging : stagings) survey.add(selection, seating, staging);
  }
  for (const Finding& finding : survey.findings) ADD_FAILURE() << finding.describe();
  EXPECT_GT(survey.totalCalls(), 0);
  return survey;
}

// A matrix that quietly skipped its Cases would find no fault either.
void expectEverythingCovered(const Survey& survey) {
  const size_t onOneHost = kAlgorithmNames.size() - 2;
  EXPECT_EQ(survey.successions.size(), onOneHost * onOneHost);
  EXPECT_TRUE(survey.calls.contains({Collective::kBarrier, Algorithm::kBarrier}));
  for (size_t index = 1; index < kTraffic.size(); ++index) {
    EXPECT_TRUE(survey.calls.contains({static_cast<Collective>(index), Algorithm::kOneShot}))
        << kTraffic[index].name;
  }
}

void expectHostsCovered(const Survey& survey) {
  using enum Collective;
  for (size_t index = 1; index < kTraffic.size(); ++index) {
    const auto each = static_cast<Collective>(index);
    if (each == kAlltoAllDetour || each == kReduceScatterDetour) continue;
    EXPECT_TRUE(survey.calls.contains({each, Algorithm::kOneShot})) << kTraffic[index].name;
  }
  for (const Collective each : {kAllReduce, kReduce, kReduceScatter, kAllGather}) {
    EXPECT_TRUE(survey.calls.contains({each, Algorithm::kRing}));
    EXPECT_TRUE(survey.calls.contains({each, Algorithm::kInline}));
    EXPECT_EQ(survey.calls.contains({each, Algorithm::kDoubling}),
              each == kAllReduce || each == kReduce);
  }
}

TEST(Algorithms, PassTheQuickMatrixAcrossHosts) {
  expectHostsCovered(expectNoFault({.quick = true}, usualSeatings(true)));
}

// The widest partials and the factors leave a chunk less than a cache line.
TEST(Algorithms, FitARingInTheLeastStaging) {
  expectNoFault({.collectives = {Collective::kReduceScatter},
                 .algorithms = {Algorithm::kRing},
                 .counts = {1, 17}},
                std::vector{Seating(Setting{"--hosts", "8+8"})}, {4 * kKiB});
}

TEST(Algorithms, PassTheQuickMatrix) {
  std::vector<int> rankCounts = usualRanks();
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
  expectHostsCovered(expectNoFault({}, usualSeatings(false)));
}

TEST(LongAlgorithms, PassTheWholeMatrix) {
  expectEverythingCovered(expectNoFault({}, usualRanks()));
}

}  // namespace
}  // namespace hcomm::inspect
