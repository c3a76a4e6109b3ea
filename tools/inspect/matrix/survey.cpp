#include "matrix/survey.h"

#include <fmt/core.h>

#include <numeric>

#include "checker/checker.h"

namespace hcomm::inspect {

std::vector<int> usualRanks() {
  std::vector<int> ranks(17);
  std::iota(ranks.begin(), ranks.end(), 1);
  ranks.push_back(64);
  return ranks;
}

std::vector<uint64_t> usualStagings() { return {4 * kKiB, Config().stagingBytes}; }

std::string Finding::describe() const {
  return fmt::format("{}; {} ranks, {} bytes of staging\n{}", given.describe(), ranks, stagingBytes,
                     fault.describe());
}

void Survey::add(const Selection& selection, int ranks, uint64_t stagingBytes) {
  Caller caller(ranks, stagingBytes);
  Checker checker(ranks, caller.stageBytes());
  std::optional<Algorithm> previous;
  for (const Case& given : casesOf(selection, caller)) {
    const std::optional<Call> call = caller.make(given);
    if (!call) continue;
    ++calls[{given.collective, given.algorithm}];
    if (previous) successions.emplace(*previous, given.algorithm);
    previous = given.algorithm;
    if (std::optional<Fault> fault = checker.check(*call)) {
      findings.push_back({given, ranks, stagingBytes, std::move(*fault)});
      return;
    }
  }
}

uint64_t Survey::totalCalls() const {
  uint64_t total = 0;
  for (const auto& [kind, count] : calls) total += count;
  return total;
}

}  // namespace hcomm::inspect
