// The cost model's answer for one Workload, on each engine.
#pragma once

#include <vector>

#include "model/costs.h"
#include "model/workload.h"

namespace hcomm::inspect {

// Of a warm call. Each count is that of the rank which has the most.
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
  double seconds;  // That it is busy for.
};

struct Prediction {
  const EngineFigures& on(EngineKind engine) const;

  std::vector<EngineFigures> engines;  // Those that would run it.
  std::vector<LinkLoad> links;         // Those that carry data, the busiest first.
  bool extrapolated = false;
};

// A loop of so many turns that it has more than `exactSteps` is extrapolated from a few of them.
Prediction predict(const Workload& workload, const Costs& costs, uint64_t exactSteps = 20'000'000);

}  // namespace hcomm::inspect
