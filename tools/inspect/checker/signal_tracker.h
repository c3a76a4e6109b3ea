// The rounds of one call across hosts, where a Signal tells only some and a Wait hears only some.
#pragma once

#include <map>
#include <vector>

#include "checker/put_tracker.h"

namespace hcomm::inspect {

// Each operation moves the actor's clock on, and may throw a Fault.
class SignalTracker {
 public:
  SignalTracker(const Call& call, const Hosts& hosts, PutTracker& putTracker)
      : call_(call), hosts_(hosts), putTracker_(putTracker), signals_(call.size()) {}

  // Publishes the round that the actor has just counted.
  void signal(Actor& actor);

  // Whether all whom the round is for have signalled it. The actor hears only what those Signals
  // published, since no schedule promises more.
  bool wait(Actor& actor) const;

  // Once every rank has finished.
  void requireAllHeard(const Actor& actor) const;

 private:
  struct Signalled {
    Site site;
    std::map<int, Ticks> published;  // On each host that it reaches.
  };

  plan::Round roundOf(const Actor& actor) const;

  const Call& call_;
  const Hosts& hosts_;
  PutTracker& putTracker_;
  std::vector<std::vector<Signalled>> signals_;  // By rank and round.
};

}  // namespace hcomm::inspect
