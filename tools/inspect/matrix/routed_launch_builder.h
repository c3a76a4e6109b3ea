// Turns a dispatch or a combine into every rank's launches, with the library's routing, itineraries
// and Plans.
#pragma once

#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "matrix/launch_builder.h"
#include "ops/moe/dispatch.h"

namespace hcomm::inspect {

struct RoutedCase {
  // Gives each token `topk` experts, at random, which are different ones if there are enough.
  void drawIds(std::span<const uint64_t> tokens, std::mt19937& random);

  uint64_t tokensOf(int rank) const { return ids[rank].size() / topk; }
  std::string describe() const;

  int experts;
  uint64_t topk;
  ops::RowFormat format;                  // A combine ignores its quantisation.
  std::vector<std::vector<int32_t>> ids;  // By rank.
};

class RoutedLaunchBuilder {
 public:
  // It keeps a reference to `caller`, which makes the AllGathers.
  explicit RoutedLaunchBuilder(LaunchBuilder& builder) : builder_(builder) {}

  // The AllGathers that the call begins with, and last its itinerary, which has no deliveries yet.
  // The Plans last as long as both callers.
  std::vector<Call> dispatch(const RoutedCase& given);
  std::vector<Call> combine(const RoutedCase& given);

 private:
  Call gather(uint64_t bytes, bool inPlace = false);
  void launch(RankCall& own, int rank, Collective collective, const ops::ItineraryRecipe& recipe,
              std::pair<uint64_t, uint64_t> inputAndOutputBytes);

  LaunchBuilder& builder_;
  ops::Itinerary schedule_;
  std::map<std::pair<ops::ItineraryRecipe, int>, plan::Plan> plans_;
};

// Each gives an itinerary its deliveries, from the ids alone.
void expectDispatched(const RoutedCase& given, Call& call);
void expectCombined(const RoutedCase& given, Call& call);

}  // namespace hcomm::inspect
