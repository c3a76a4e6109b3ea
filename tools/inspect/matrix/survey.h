// Runs the matrix through the checker, and keeps count of what it covered.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "checker/fault.h"
#include "matrix/matrix.h"

namespace hcomm::inspect {

// 1 to 17, and 64.
std::vector<int> usualRanks();
// The least that HCOMM_BUFFSIZE accepts, and its default.
std::vector<uint64_t> usualStagings();

struct Finding {
  Case given;
  int ranks;
  uint64_t stagingBytes;
  Fault fault;

  std::string describe() const;
};

struct Survey {
  // Checks the selected Cases as the consecutive calls of one communicator, up to its first Fault.
  void add(const Selection& selection, int ranks, uint64_t stagingBytes);

  uint64_t totalCalls() const;

  std::map<std::pair<Collective, Algorithm>, uint64_t> calls;
  std::set<std::pair<Algorithm, Algorithm>> successions;  // Of one call and the next.
  std::vector<Finding> findings;
};

}  // namespace hcomm::inspect
