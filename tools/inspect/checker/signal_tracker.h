// Tracks the rounds of one call across hosts, where a Signal reaches only some hosts and a Wait
// waits for only some ranks.
#pragma once

#include <map>
#include <vector>

#include "checker/put_tracker.h"

namespace hcomm::inspect {

// signal() and wait() advance the actor's clock, and may throw a Fault.
class SignalTracker {
 public:
  SignalTracker(const Call& call, const Hosts& hosts, PutTracker& putTracker)
      : call_(call), hosts_(hosts), putTracker_(putTracker), signals_(call.size()) {}

  // Publishes the round that the actor has just counted.
  void signal(Actor& actor);

  // Returns whether every rank that the round waits for has signalled it. The actor synchronises
  // only with those signals, because later ones may not have happened yet in another interleaving.
  bool wait(Actor& actor) const;

  // Requires the actor to know that every rank has started the call. Call it once all have
  // finished.
  void requireAllHeard(const Actor& actor) const;

 private:
  struct Signalled {
    Site site;
    std::map<int, Ticks> published;  // The clock that it publishes, by host.
  };

  plan::Round roundOf(const Actor& actor) const;

  const Call& call_;
  const Hosts& hosts_;
  PutTracker& putTracker_;
  std::vector<std::vector<Signalled>> signals_;  // By rank and round.
};

}  // namespace hcomm::inspect
