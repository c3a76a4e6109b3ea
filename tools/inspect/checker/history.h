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

// For each strand of each rank, its last tick that is known to have passed. PutTracker adds strands
// as it goes, and those beyond the end are at 0.
using Ticks = std::vector<uint32_t>;

inline uint32_t tickOf(const Ticks& ticks, size_t timeline) {
  return timeline < ticks.size() ? ticks[timeline] : 0;
}

// Plans with rounds and paired Plans share no memory, so their clocks never meet.
struct Clock {
  bool isVector() const { return !ticks.empty(); }

  // On one host, a Wait hears the same round from every peer, so all entries of a rank's vector
  // clock but its own are equal, and these two numbers give the happens-before graph exactly.
  Round signalled;  // The rank's next Signal publishes what it does now.
  Round heard;      // Its latest Wait saw every peer signal this round.

  // An Await, or a Wait across hosts, hears only some peers, which takes a whole vector clock.
  uint32_t timeline = 0;  // This one's index in `ticks`.
  Ticks ticks;
  bool paired = false;
};

struct Actor {
  Site site;
  Clock clock;
};

enum class AccessKind : uint8_t { kRead, kWrite, kAwait, kPost };

constexpr bool isWrite(AccessKind use) {
  return use == AccessKind::kWrite || use == AccessKind::kPost;
}

struct Access {
  Site site;
  AccessKind use;
  Range range;
  Round signalled;
  uint32_t timeline, tick;

  bool happensBefore(const Actor& later) const {
    if (later.clock.isVector()) return tick <= tickOf(later.clock.ticks, timeline);
    return site.rank == later.site.rank || signalled < later.clock.heard;
  }

  // A notice is there to be polled while it is posted. But a Post of another call would change the
  // signature under its reader.
  bool tolerates(const Actor& later, AccessKind laterUse) const {
    const bool polls = (use == AccessKind::kAwait && laterUse == AccessKind::kPost) ||
                       (use == AccessKind::kPost && laterUse == AccessKind::kAwait);
    return polls && site.call == later.site.call;
  }
};

// Accesses must be recorded in an order that happens-before allows. Then a new one can't precede an
// old one, and races with it unless it follows it.
class History {
 public:
  const Access* racing(const Actor& actor, AccessKind use, Range range) const;
  void record(const Actor& actor, AccessKind use, Range range);

  // What every rank has heard of can race no more, so a history is only a round or two long.
  void forgetIf(const auto& isSettled) {
    std::erase_if(reads_, isSettled);
    std::erase_if(writes_, isSettled);
  }

 private:
  std::vector<Access> reads_, writes_;
};

}  // namespace hcomm::inspect
