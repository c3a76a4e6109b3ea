#include "matrix/verify_run.h"

#include <fmt/core.h>

#include <numeric>

#include "matrix/sequences.h"

namespace hcomm::inspect {

std::vector<int> defaultRankCounts() {
  std::vector<int> ranks(17);
  std::iota(ranks.begin(), ranks.end(), 1);
  ranks.push_back(64);
  return ranks;
}

std::vector<uint64_t> defaultStagings() { return {4 * kKiB, Config().stagingBytes}; }

std::string Finding::describe() const {
  return fmt::format("{}; {} ranks{}{}, {} bytes of staging\n{}", subject.description, ranks,
                     subject.hosts.empty() ? "" : " on hosts ", subject.hosts, subject.stagingBytes,
                     fault.describe());
}

void VerifyRun::add(const CaseFilter& filter, const RankMap& rankMap, uint64_t stagingBytes) {
  LaunchBuilder builder(rankMap, stagingBytes);
  Checker checker(builder.system());
  std::optional<Algorithm> previous;
  for (const Case& given : casesOf(filter, builder)) {
    const std::optional<Call> call = builder.make(given);
    if (!call) continue;
    if (previous) successions.emplace(*previous, given.algorithm);
    previous = given.algorithm;
    if (!check(checker, *call,
               {given.collective, given.algorithm, given.describe(), stagingBytes, rankMap.name}))
      break;
  }
  verifySequences(*this, filter, rankMap, stagingBytes);
}

bool VerifyRun::check(Checker& checker, const Call& call, const Subject& subject) {
  ++calls[{subject.collective, subject.algorithm}];
  std::optional<Fault> fault = checker.check(call);
  if (fault) findings.push_back({subject, static_cast<int>(call.size()), std::move(*fault)});
  return !fault;
}

uint64_t VerifyRun::totalCalls() const {
  uint64_t total = 0;
  for (const auto& [kind, count] : calls) total += count;
  return total;
}

}  // namespace hcomm::inspect
