// Runs the matrix through the checker, and keeps count of what it covered.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "matrix/matrix.h"

namespace hcomm::inspect {

// 1 to 17, and 64.
std::vector<int> defaultRankCounts();
// The least that HCOMM_BUFFSIZE accepts, and its default.
std::vector<uint64_t> defaultStagings();

struct VerifyRun {
  // Checks the selected calls as sequences, each on one communicator and up to its first Fault.
  void add(const CaseFilter& filter, const RankMap& rankMap, uint64_t stagingBytes);

  uint64_t totalCalls() const;

  std::map<std::pair<Collective, Algorithm>, uint64_t> calls;
  std::set<std::pair<Algorithm, Algorithm>> successions;  // Algorithms of consecutive calls.
  std::vector<std::string> findings;                      // Each describes a call and its Fault.
};

}  // namespace hcomm::inspect
