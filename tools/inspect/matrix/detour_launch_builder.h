// Builds the members' launches for a detour, from the library's own paths, tables and Plans.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "checker/call.h"
#include "ops/moe/detour.h"

namespace hcomm::inspect {

struct DetourCase {
  std::string describe() const;

  Collective collective;
  std::vector<int> members;
  uint64_t count = 0;
  DataType type = DataType::kFloat32;
  ReduceOp op = ReduceOp::kSum;
  bool inPlace = false;
};

// A simulated communicator. Its calls must be checked in the order they were built, because each
// pair of ranks counts its pieces across calls. Two members without a path are InvalidArgument.
class DetourLaunchBuilder {
 public:
  // `stagingBytes` is what HCOMM_BUFFSIZE sets.
  DetourLaunchBuilder(const Topology& topology, uint64_t stagingBytes);

  const SystemModel& system() const { return system_; }

  // How many bytes of each chunk are sent at a time.
  uint64_t pieceBytes(const DetourCase& given) const;

  Call make(const DetourCase& given);

 private:
  SystemModel system_;
  std::vector<ops::Detours> ranks_;
  std::map<std::pair<ops::DetourPlanKey, int>, std::shared_ptr<const plan::Plan>> plans_;
};

}  // namespace hcomm::inspect
