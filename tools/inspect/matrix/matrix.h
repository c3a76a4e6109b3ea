// The Cases worth checking on one communicator.
#pragma once

#include <vector>

#include "matrix/case.h"
#include "matrix/launch_builder.h"

namespace hcomm::inspect {

// An empty list leaves its dimension whole.
struct CaseFilter {
  bool includes(Collective collective, Algorithm algorithm) const;

  std::vector<Collective> collectives;
  std::vector<Algorithm> algorithms;
  std::vector<uint64_t> counts;
  // At each size, takes one combination of root, type, operator, parts and streaming, not all.
  bool quick = false;
};

// Shuffled, always alike, so that every algorithm follows every other. Some of the Cases may turn
// out to be ones that their algorithm can't run.
std::vector<Case> casesOf(const CaseFilter& filter, LaunchBuilder& builder);

}  // namespace hcomm::inspect
