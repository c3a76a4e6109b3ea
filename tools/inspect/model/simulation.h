// Plays every rank's Plans on the modelled Network, in the order of modelled time.
#pragma once

#include <span>
#include <vector>

#include "checker/call.h"
#include "model/costs.h"

namespace hcomm::inspect {

struct SimulationResult {
  double seconds = 0;                // Until the last rank has finished.
  std::vector<uint64_t> linkBytes;   // At from * ranks + to: the data that went that way.
  std::vector<uint64_t> movedBytes;  // By rank: what it read and wrote, in anybody's memory.
  uint64_t steps = 0;
  bool folds = false;
};

enum class Folding : uint8_t {
  kInOnePass,
  kThroughScratch,  // As CCU_SCHED does, which reads and writes a partial for each source.
};

// The calls follow each other, and all ranks start together. The calls must be ones that the
// checker would pass. So many steps that they would take minutes are InvalidArgument.
SimulationResult simulate(std::span<const Call> calls, const SystemModel& system,
                          const Costs& costs, Folding folding);

}  // namespace hcomm::inspect
