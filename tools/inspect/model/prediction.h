// The cost model's answer for one Workload, on each engine.
#pragma once

#include <vector>

#include "model/costs.h"
#include "model/workload.h"

namespace hcomm::inspect {

// The figures of a warm call on one engine. Each count is the maximum over the ranks.
struct EngineFigures {
  double seconds() const { return launchSeconds + transferSeconds; }

  EngineKind engine;
  uint64_t doorbells, tasksExpanded, movedBytes;
  double launchSeconds, transferSeconds;
};

// One direction of a link.
struct LinkLoad {
  int from, to;
  uint64_t bytes;
  double seconds;  // How long the link is busy.
};

struct Prediction {
  const EngineFigures& on(EngineKind engine) const;

  std::vector<EngineFigures> engines;  // The engines that would run the call.
  std::vector<LinkLoad> links;         // The links that carry data, the busiest first.
  bool extrapolated = false;
};

// A loop that would take more than `exactSteps` steps is extrapolated from a few iterations.
Prediction predict(const Workload& workload, const Costs& costs, uint64_t exactSteps = 20'000'000);

}  // namespace hcomm::inspect
