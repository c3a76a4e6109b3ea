#include "checker/post_tracker.h"

#include <fmt/core.h>

#include <algorithm>

#include "checker/call_clocks.h"

namespace hcomm::inspect {
namespace {

bool reaches(uint64_t count, uint64_t wanted) { return static_cast<int64_t>(count - wanted) >= 0; }

[[noreturn]] void refuseFlag(std::vector<Site> sites, const Extent& flag, std::string detail) {
  throw Fault{FaultKind::kWrongFlag, std::move(sites), flag, std::move(detail)};
}

}  // namespace

void PostTracker::post(Actor& actor, const Extent& flag, uint64_t count) {
  if (reaches(countAt(flag), count)) {
    refuseFlag({actor.site}, flag,
               fmt::format("the count goes from {} to {}", countAt(flag), count));
  }
  std::vector<Posted>& posted = flags_[keyOf(flag)];
  if (!posted.empty() && posted.back().site.call != actor.site.call) {
    posted.erase(posted.begin(), std::prev(posted.end()));
  }
  posted.push_back({count, actor.site, actor.clock.ticks});
  ++actor.clock.ticks[actor.clock.timeline];
  ++posts_;
}

bool PostTracker::await(Actor& actor, const Extent& flag, uint64_t peer, uint64_t count) {
  if (!reaches(countAt(flag), count)) return false;
  const std::vector<Posted>& posted = flags_[keyOf(flag)];
  const auto first = std::ranges::partition_point(
      posted, [&](const Posted& each) { return !reaches(each.count, count); });
  if (first == posted.end() || (posted.front().site.call == actor.site.call && reaches(0, count))) {
    refuseFlag({actor.site}, flag, fmt::format("count {} is reached without a Post", count));
  }
  if (first->site.call != actor.site.call) {
    refuseFlag({first->site, actor.site}, flag,
               fmt::format("count {} was reached by an earlier call", count));
  }
  // A rank that names the wrong peer would sleep on the wrong futex, and check whether the wrong
  // process is alive.
  if (static_cast<uint64_t>(first->site.rank) != peer) {
    refuseFlag({first->site, actor.site}, flag,
               fmt::format("rank {} is awaited, but rank {} posts", peer, first->site.rank));
  }
  merge(actor.clock.ticks, first->ticks);
  return true;
}

uint64_t PostTracker::countAt(const Extent& flag) const {
  const auto found = flags_.find(keyOf(flag));
  return found == flags_.end() || found->second.empty() ? 0 : found->second.back().count;
}

}  // namespace hcomm::inspect
