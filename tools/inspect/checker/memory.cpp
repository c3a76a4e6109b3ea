#include "checker/memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace hcomm::inspect {

using plan::Region;

Memory::Memory(const SystemModel& system)
    : ranks_(system.ranks()),
      halves_(system.halves),
      hosts_(std::max(system.hosts.count(), 1)),
      spaces_((1 + (2 * halves_ + 1) * hosts_) * ranks_) {}

void Memory::open(const Call& call, uint32_t number) {
  call_ = &call;
  folds_ = {};
  for (int rank = 0; rank < ranks_; ++rank) {
    spaces_[rank] = {Contents(Content::users(number, {rank, 0}))};
  }
}

std::optional<Site> Memory::lastWriterOf(const Extent& extent) const {
  const Content writer = spaces_[indexOf(extent)].writers.firstRun(rangeOf(extent)).first;
  if (writer == Content()) return std::nullopt;
  return Site{static_cast<int>(writer.position), writer.call, writer.id,
              nameOf((*call_)[writer.position].launch.plan->steps[writer.id])};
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
  const int group = extent.region == Region::kPayload  ? 1 + 2 * half_
                    : extent.region == Region::kStage  ? 2 + 2 * half_
                    : extent.region == Region::kWindow ? 1 + 2 * halves_
                                                       : 0;
  const int copy = group == 0 ? 0 : 1 + (group - 1) * hosts_ + extent.host.value_or(0);
  return copy * ranks_ + extent.owner;
}

void Memory::recordAccess(const Actor& actor, AccessKind use, const Extent& extent) {
  History& history = spaces_[indexOf(extent)].history;
  const Range range = rangeOf(extent);
  if (const Access* other = history.racing(actor, use, range)) {
    constexpr std::array kVerbs{"reads", "writes", "awaits", "posts"};
    Extent shared = extent;
    shared.begin += std::max(range.begin, other->range.begin) - range.begin;
    shared.end -= range.end - std::min(range.end, other->range.end);
    throw Fault{
        FaultKind::kRace,
        {other->site, actor.site},
        shared,
        fmt::format("rank {} {} and rank {} {}, with no {} between them", other->site.rank,
                    kVerbs.at(static_cast<size_t>(other->use)), actor.site.rank,
                    kVerbs.at(static_cast<size_t>(use)), actor.clock.paired ? "flag" : "round")};
  }
  history.record(actor, use, range);
  const Site& site = actor.site;
  if (isWrite(use) && site.step && extent.region == Region::kOutput) {
    const Content writer{Content::Kind::kByte, site.call, *site.step,
                         static_cast<uint64_t>(site.rank)};
    spaces_[indexOf(extent)].writers.assign(range.begin, {writer, range.bytes()});
  }
}

}  // namespace hcomm::inspect
