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

Content Folds::of(uint32_t call, Fold fold) {
  const bool quantised = fold.formula.quantisation != Quantisation::kNone;
  const uint64_t position = quantised ? 0 : fold.operands.front().position;
  for (Content& operand : fold.operands) operand = operand.after(-position);
  const uint64_t id = ids_.try_emplace(std::move(fold), ids_.size()).first->second;
  return {Content::Kind::kFold, call, id, position};
}

Folds::Fold Folds::behind(Content content) const {
  const auto isIt = [&](const auto& entry) { return entry.second == content.id; };
  Fold fold = std::ranges::find_if(ids_, isIt)->first;
  if (fold.formula.quantisation != Quantisation::kNone) return fold;
  for (Content& operand : fold.operands) operand = operand.after(content.position);
  return fold;
}

}  // namespace hcomm::inspect
