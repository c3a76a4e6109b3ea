#include "checker/call_clocks.h"

#include <algorithm>

namespace hcomm::inspect {

void merge(Ticks& own, const Ticks& heard) {
  if (own.size() < heard.size()) own.resize(heard.size());
  for (size_t index = 0; index < heard.size(); ++index) {
    own[index] = std::max(own[index], heard[index]);
  }
}

CallClocks::Start CallClocks::start(const Site& site, const Order& order) const {
  const uint32_t timeline = site.rank * Order::kTimelines + order.timeline;
  const std::vector<End>& own = ends_.at(timeline);
  const std::vector<End>& other = ends_[timeline ^ 1];
  if (order.after > other.size()) {
    failAt(site, FaultKind::kDeadlock, "the call follows one that has not been made");
  }
  Start start{{.timeline = timeline,
               .ticks = own.empty() ? Ticks(ends_.size()) : own.back().ticks,
               .paired = true},
              0};
  if (order.after != 0) {
    merge(start.clock.ticks, other[order.after - 1].ticks);
    start.follows = other[order.after - 1].call;
  }
  ++start.clock.ticks[timeline];
  return start;
}

void CallClocks::finish(const Actor& actor) {
  ends_[actor.clock.timeline].push_back({actor.site.call, actor.clock.ticks});
}

}  // namespace hcomm::inspect
