// What is under way between hosts. A Ship goes on behind its rank, so each route from a rank to a
// peer has two strands of its own: one reads at home, and one writes on the peer's host.
#pragma once

#include <map>
#include <utility>

#include "checker/history.h"

namespace hcomm::inspect {

class PutTracker {
 public:
  explicit PutTracker(int ranks) : firstTimeline_(ranks * Order::kTimelines) {}

  // Who moves the next range. It follows all that the shipper has done, and the route's earlier
  // ones.
  struct PutActors {
    Actor reader, writer;
  };
  PutActors put(const Actor& sender, int peer);

  // Sends a flag after the ranges, and gives what is known to whoever sees it on the peer's host.
  Ticks sendFlag(const Actor& sender, int peer);

  // The shipper has seen all that it forwarded leave. That says nothing of its arrival.
  void drain(Actor& sender, int peer) const;
  void drainAll(Actor& sender) const;

  // Throws a Fault if some range has no flag behind it.
  void requireFlagged(const Actor& sender) const;

 private:
  struct Connection {
    uint32_t reader;  // The writer's strand is the next.
    uint32_t issued = 0, flagged = 0;
    Site latest;
  };

  uint32_t firstTimeline_;
  std::map<std::pair<uint32_t, int>, Connection>
      connections_;  // By the shipper's strand, and peer.
};

}  // namespace hcomm::inspect
