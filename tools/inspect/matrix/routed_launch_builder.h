// Builds every rank's launches for a dispatch or a combine, from the library's routing, row
// schedules and Plans.
#pragma once

#include <random>
#include <string>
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

// Returns the calls that make up a kDispatch or a kCombine: the AllGathers that it begins with,
// and then the call that moves the rows, which has no expected outputs yet. `schedule` is scratch
// space, which the library also reuses from call to call.
std::vector<Call> routedCalls(Collective collective, const RoutedCase& given,
                              LaunchBuilder& builder, ops::RowSchedule& schedule);

// Gives the last of those calls its expected outputs, which are computed from the ids alone.
void expectRouted(Collective collective, const RoutedCase& given, Call& call);

}  // namespace hcomm::inspect
