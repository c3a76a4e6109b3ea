#include "checker/memory.h"

#include <fmt/core.h>

#include <algorithm>

namespace hcomm::inspect {

using plan::Region;

Memory::Memory(int ranks, int sides)
    : ranks_(ranks), sides_(sides), spaces_((1 + 2 * sides) * ranks) {}

void Memory::open(const Call& call, uint32_t number) {
  call_ = &call;
  side_ = number % sides_;
  folds_ = {};
  for (int rank = 0; rank < ranks_; ++rank) {
    spaces_[rank] = {Contents(Content::users(number, {rank, 0}))};
  }
}

void Memory::forgetBefore(Round heardByAll) {
  for (Space& space : spaces_) space.history.forgetBefore(heardByAll);
}

Run Memory::runAt(const Extent& extent, uint64_t skipped) const {
  const Range range = rangeOf(extent);
  return spaces_[indexOf(extent)].contents.firstRun({range.begin + skipped, range.end});
}

void Memory::assign(const Extent& extent, uint64_t skipped, Run run) {
  spaces_[indexOf(extent)].contents.assign(rangeOf(extent).begin + skipped, run);
}

Range Memory::rangeOf(const Extent& extent) const {
  const plan::Argument base = extent.region == Region::kInput    ? plan::kInput
                              : extent.region == Region::kOutput ? plan::kOutput
                                                                 : plan::kZero;
  const uint64_t start = (*call_)[extent.owner].launch.arguments[base];
  return {start + extent.begin, start + extent.end};
}

size_t Memory::indexOf(const Extent& extent) const {
  const int group = extent.region == Region::kPayload ? 1 + 2 * side_
                    : extent.region == Region::kStage ? 2 + 2 * side_
                                                      : 0;
  return group * ranks_ + extent.owner;
}

void Memory::note(const Actor& actor, const Extent& extent, bool written) {
  History& history = spaces_[indexOf(extent)].history;
  const Range range = rangeOf(extent);
  const auto refuse = [&](const Access* other, std::string_view verb) {
    if (other == nullptr) return;
    Extent shared = extent;
    shared.begin += std::max(range.begin, other->range.begin) - range.begin;
    shared.end -= range.end - std::min(range.end, other->range.end);
    throw Fault{FaultKind::kRace,
                {other->site, actor.site},
                shared,
                fmt::format("rank {} {} and rank {} {}, with no round between them",
                            other->site.rank, verb, actor.site.rank, written ? "writes" : "reads")};
  };
  refuse(history.racingWrite(actor, range), "writes");
  if (written) refuse(history.racingRead(actor, range), "reads");
  history.record(actor, range, written);
  if (written && actor.site.step && watched_ && overlap(*watched_, extent)) {
    watchedWriter_ = actor.site;
  }
}

}  // namespace hcomm::inspect
