// Runs the matrix through the checker, and keeps count of what it covered.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "checker/checker.h"
#include "matrix/matrix.h"

namespace hcomm::inspect {

// 1 to 17, and 64.
std::vector<int> defaultRankCounts();
// The least that HCOMM_BUFFSIZE accepts, and its default.
std::vector<uint64_t> defaultStagings();

// A call, as the VerifyRun counts and reports it.
struct Subject {
  Collective collective;
  Algorithm algorithm;
  std::string description;
  uint64_t stagingBytes;
  std::string hosts;  // Empty for one.
};

struct Finding {
  Subject subject;
  int ranks;
  Fault fault;

  std::string describe() const;
};

struct VerifyRun {
  // Checks the selected calls as sequences, each on one communicator and up to its first Fault.
  void add(const CaseFilter& filter, const RankMap& rankMap, uint64_t stagingBytes);

  // Checks the next call of a sequence, and returns whether it passed.
  bool check(Checker& checker, const Call& call, const Subject& subject);

  uint64_t totalCalls() const;

  std::map<std::pair<Collective, Algorithm>, uint64_t> calls;
  std::set<std::pair<Algorithm, Algorithm>> successions;  // Of one call and the next.
  std::vector<Finding> findings;
};

}  // namespace hcomm::inspect
