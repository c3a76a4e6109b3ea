// The Cases worth checking on one communicator.
#pragma once

#include <vector>

#include "matrix/case.h"
#include "matrix/launch_builder.h"

namespace hcomm::inspect {

// Chooses which Cases to check. An empty list means no restriction.
struct CaseFilter {
  bool includes(Collective collective, Algorithm algorithm) const;

  std::vector<Collective> collectives;
  std::vector<Algorithm> algorithms;
  std::vector<uint64_t> counts;
  // At each size, takes one combination of root, type, operator, parts and streaming, not all.
  bool quick = false;
};

// The Cases are shuffled with a fixed seed, so that every algorithm runs after every other. The
// list may include Cases that their algorithm cannot run.
std::vector<Case> casesOf(const CaseFilter& filter, LaunchBuilder& builder);

}  // namespace hcomm::inspect
