// Tracks the puts between hosts. A put runs asynchronously, so each connection from a rank to a
// peer has two timelines of its own: one reads on the sender's host, and one writes on the peer's.
#pragma once

#include <map>
#include <utility>

#include "checker/history.h"

namespace hcomm::inspect {

class PutTracker {
 public:
  explicit PutTracker(int ranks) : firstTimeline_(ranks * Order::kTimelines) {}

  // The two actors that perform a put. They come after everything that the sender has done so far,
  // and after the connection's earlier puts.
  struct PutActors {
    Actor reader, writer;
  };
  PutActors put(const Actor& sender, int peer);

  // Sends a flag after the puts so far. Returns the clock of a rank that sees that flag on the
  // peer's host.
  Ticks sendFlag(const Actor& sender, int peer);

  // Records that the sender's flagged puts have completed locally, so their sources may be reused.
  // They need not have arrived.
  void drain(Actor& sender, int peer) const;
  void drainAll(Actor& sender) const;

  // Throws a Fault if some put has not been followed by a flag.
  void requireFlagged(const Actor& sender) const;

 private:
  struct Connection {
    uint32_t reader;  // The reader's timeline. The writer's is the next one.
    uint32_t issued = 0, flagged = 0;
    Site latest;
  };

  uint32_t firstTimeline_;
  std::map<std::pair<uint32_t, int>, Connection> connections_;  // By sender's timeline and peer.
};

}  // namespace hcomm::inspect
