// Happens-before, and the accesses to one piece of memory that may still race with another.
#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "checker/call.h"
#include "checker/fault.h"

namespace hcomm::inspect {

struct Round {
  uint32_t call = 0;
  uint32_t number = 0;  // From 1. A call starts at 0, before its first Signal.

  auto operator<=>(const Round&) const = default;  // NOLINT(modernize-use-nullptr)
};

// A Wait hears the same round from every peer, so all entries of a rank's vector clock but its own
// are equal, and these two numbers give the happens-before graph exactly.
struct Clock {
  Round signalled;  // The rank's next Signal publishes what it does now.
  Round heard;      // Its latest Wait saw every peer signal this round.
};

struct Actor {
  Site site;
  Clock clock;
};

struct Access {
  Site site;
  Round signalled;
  Range range;

  bool happensBefore(const Actor& later) const {
    return site.rank == later.site.rank || signalled < later.clock.heard;
  }
};

// Accesses must be recorded in an order that happens-before allows. Then a new one can't precede an
// old one, and races with it unless it follows it.
class History {
 public:
  const Access* racingWrite(const Actor& actor, Range range) const {
    return racing(writes_, actor, range);
  }
  const Access* racingRead(const Actor& actor, Range range) const {
    return racing(reads_, actor, range);
  }

  void record(const Actor& actor, Range range, bool written) {
    (written ? writes_ : reads_).push_back({actor.site, actor.clock.signalled, range});
  }

  // What every rank has heard of can race no more, so a history is only a round or two long.
  void forgetBefore(Round heardByAll) {
    const auto settled = [&](const Access& access) { return access.signalled < heardByAll; };
    std::erase_if(reads_, settled);
    std::erase_if(writes_, settled);
  }

 private:
  static const Access* racing(const std::vector<Access>& accesses, const Actor& actor,
                              Range range) {
    for (const Access& access : accesses) {
      if (!access.happensBefore(actor) && access.range.overlaps(range)) return &access;
    }
    return nullptr;
  }

  std::vector<Access> reads_, writes_;
};

}  // namespace hcomm::inspect
