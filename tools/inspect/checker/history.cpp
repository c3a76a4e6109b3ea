#include "checker/history.h"

#include <algorithm>

namespace hcomm::inspect {

const Access* History::racing(const Actor& actor, AccessKind use, Range range) const {
  const auto among = [&](const std::vector<Access>& accesses) -> const Access* {
    for (const Access& access : accesses) {
      if (!access.range.overlaps(range) || access.happensBefore(actor)) continue;
      if (!access.tolerates(actor, use)) return &access;
    }
    return nullptr;
  };
  const Access* write = among(writes_);
  return write != nullptr || !isWrite(use) ? write : among(reads_);
}

void History::record(const Actor& actor, AccessKind use, Range range) {
  const Clock& clock = actor.clock;
  // A relay never hears of anything, so paired Plans forget in another way: whatever would race
  // with an access that this write follows and covers also races with this write.
  if (clock.paired && isWrite(use)) {
    const auto superseded = [&](const Access& access) {
      return range.begin <= access.range.begin && access.range.end <= range.end &&
             access.happensBefore(actor);
    };
    std::erase_if(reads_, superseded);
    std::erase_if(writes_, superseded);
  }
  const uint32_t tick = clock.isVector() ? clock.ticks[clock.timeline] : 0;
  (isWrite(use) ? writes_ : reads_)
      .push_back({actor.site, use, range, clock.signalled, clock.timeline, tick});
}

void History::forgetBefore(Round heardByAll) {
  const auto settled = [&](const Access& access) { return access.signalled < heardByAll; };
  std::erase_if(reads_, settled);
  std::erase_if(writes_, settled);
}

void History::forgetBefore(const Ticks& heardByAll) {
  const auto settled = [&](const Access& access) {
    return access.tick <= tickOf(heardByAll, access.timeline);
  };
  std::erase_if(reads_, settled);
  std::erase_if(writes_, settled);
}

const Access* History::lastWrite(Range range) const {
  const auto last = std::find_if(writes_.rbegin(), writes_.rend(),
                                 [&](const Access& write) { return write.range.overlaps(range); });
  return last == writes_.rend() ? nullptr : &*last;
}

}  // namespace hcomm::inspect
