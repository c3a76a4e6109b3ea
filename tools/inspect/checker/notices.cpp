#include "checker/notices.h"

#include <fmt/core.h>

#include <algorithm>

#include "checker/strands.h"

namespace hcomm::inspect {
namespace {

bool reaches(uint64_t count, uint64_t wanted) { return static_cast<int64_t>(count - wanted) >= 0; }

[[noreturn]] void refuseNotice(std::vector<Site> sites, const Extent& notice, std::string detail) {
  throw Fault{FaultKind::kWrongNotice, std::move(sites), notice, std::move(detail)};
}

}  // namespace

void Notices::post(Actor& actor, const Extent& notice, uint64_t count) {
  if (reaches(countAt(notice), count)) {
    refuseNotice({actor.site}, notice,
                 fmt::format("the count goes from {} to {}", countAt(notice), count));
  }
  std::vector<Posted>& posted = notices_[placeOf(notice)];
  if (!posted.empty() && posted.back().site.call != actor.site.call) {
    posted.erase(posted.begin(), std::prev(posted.end()));
  }
  posted.push_back({count, actor.site, actor.clock.ticks});
  ++actor.clock.ticks[actor.clock.strand];
  ++posts_;
}

bool Notices::await(Actor& actor, const Extent& notice, uint64_t peer, uint64_t count) {
  if (!reaches(countAt(notice), count)) return false;
  const std::vector<Posted>& posted = notices_[placeOf(notice)];
  const auto first = std::ranges::partition_point(
      posted, [&](const Posted& each) { return !reaches(each.count, count); });
  if (first == posted.end() || (posted.front().site.call == actor.site.call && reaches(0, count))) {
    refuseNotice({actor.site}, notice, fmt::format("count {} is reached without a Post", count));
  }
  if (first->site.call != actor.site.call) {
    refuseNotice({first->site, actor.site}, notice,
                 fmt::format("count {} was reached by an earlier call", count));
  }
  // The rank would sleep on the wrong bell, and watch for the wrong death.
  if (static_cast<uint64_t>(first->site.rank) != peer) {
    refuseNotice({first->site, actor.site}, notice,
                 fmt::format("rank {} is awaited, but rank {} posts", peer, first->site.rank));
  }
  merge(actor.clock.ticks, first->ticks);
  return true;
}

uint64_t Notices::countAt(const Extent& notice) const {
  const auto found = notices_.find(placeOf(notice));
  return found == notices_.end() || found->second.empty() ? 0 : found->second.back().count;
}

}  // namespace hcomm::inspect
