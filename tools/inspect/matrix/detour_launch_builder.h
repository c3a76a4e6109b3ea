// Turns a detour into its members' launches, with the library's own paths, tables and Plans.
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

// An imaginary communicator. Its calls must run in the order made, since pairs count their pieces.
// A pair of members without a path is InvalidArgument.
class DetourLaunchBuilder {
 public:
  // `stagingBytes` is what HCOMM_BUFFSIZE sets.
  DetourLaunchBuilder(const Topology& topology, uint64_t stagingBytes);

  const SystemModel& system() const { return system_; }

  // How much of each chunk goes at a time.
  uint64_t pieceBytes(const DetourCase& given) const;

  Call make(const DetourCase& given);

 private:
  SystemModel system_;
  std::vector<ops::Detours> ranks_;
  std::map<std::pair<ops::DetourRecipe, int>, std::shared_ptr<const plan::Plan>> plans_;
};

}  // namespace hcomm::inspect
