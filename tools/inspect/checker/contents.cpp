#include "checker/contents.h"

#include <algorithm>

namespace hcomm::inspect {

Run Contents::firstRun(Range range) const {
  const auto next = std::ranges::upper_bound(starts_, range.begin, {}, &Start::address);
  const uint64_t end = next == starts_.end() ? range.end : std::min(range.end, next->address);
  return {std::prev(next)->at(range.begin), end - range.begin};
}

void Contents::assign(uint64_t address, Run run) {
  const uint64_t end = address + run.bytes;
  const auto first = std::ranges::lower_bound(starts_, address, {}, &Start::address);
  const auto last = std::ranges::upper_bound(first, starts_.end(), end, {}, &Start::address);
  const Start head{address, run.first};
  const Start tail{end, std::prev(last)->at(end)};
  const bool continues = first != starts_.begin() && std::prev(first)->at(address) == head.content;

  auto gap = starts_.erase(first, last);
  if (head.at(end) != tail.content) gap = starts_.insert(gap, tail);
  if (!continues) starts_.insert(gap, head);
}

Content Folds::of(uint32_t call, std::vector<Content> operands) {
  const uint64_t position = operands.front().position;
  for (Content& operand : operands) operand = operand.after(-position);
  const uint64_t id = ids_.try_emplace(std::move(operands), ids_.size()).first->second;
  return {Content::Kind::kFold, call, id, position};
}

std::vector<Content> Folds::operandsOf(Content fold) const {
  const auto isIt = [&](const auto& entry) { return entry.second == fold.id; };
  std::vector<Content> operands = std::ranges::find_if(ids_, isIt)->first;
  for (Content& operand : operands) operand = operand.after(fold.position);
  return operands;
}

}  // namespace hcomm::inspect
