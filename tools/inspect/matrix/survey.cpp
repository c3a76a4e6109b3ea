#include "matrix/survey.h"

#include <fmt/core.h>

#include <numeric>

#include "matrix/sequences.h"

namespace hcomm::inspect {

std::vector<int> usualRanks() {
  std::vector<int> ranks(17);
  std::iota(ranks.begin(), ranks.end(), 1);
  ranks.push_back(64);
  return ranks;
}

std::vector<uint64_t> usualStagings() { return {4 * kKiB, Config().stagingBytes}; }

std::string Finding::describe() const {
  return fmt::format("{}; {} ranks{}{}, {} bytes of staging\n{}", subject.description, ranks,
                     subject.hosts.empty() ? "" : " on hosts ", subject.hosts, subject.stagingBytes,
                     fault.describe());
}

void Survey::add(const Selection& selection, const Seating& seating, uint64_t stagingBytes) {
  Caller caller(seating, stagingBytes);
  Checker checker(caller.fabric());
  std::optional<Algorithm> previous;
  for (const Case& given : casesOf(selection, caller)) {
    const std::optional<Call> call = caller.make(given);
    if (!call) continue;
    if (previous) successions.emplace(*previous, given.algorithm);
    previous = given.algorithm;
    if (!check(checker, *call,
               {given.collective, given.algorithm, given.describe(), stagingBytes, seating.name}))
      break;
  }
  surveySequences(*this, selection, seating, stagingBytes);
}

bool Survey::check(Checker& checker, const Call& call, const Subject& subject) {
  ++calls[{subject.collective, subject.algorithm}];
  std::optional<Fault> fault = checker.check(call);
  if (fault) findings.push_back({subject, static_cast<int>(call.size()), std::move(*fault)});
  return !fault;
}

uint64_t Survey::totalCalls() const {
  uint64_t total = 0;
  for (const auto& [kind, count] : calls) total += count;
  return total;
}

}  // namespace hcomm::inspect
