// What is under way between hosts. A Ship goes on behind its rank, so each route from a rank to a
// peer has two strands of its own: one reads at home, and one writes on the peer's host.
#pragma once

#include <map>
#include <utility>

#include "checker/history.h"

namespace hcomm::inspect {

class Shipping {
 public:
  explicit Shipping(int ranks) : firstStrand_(ranks * Order::kStrands) {}

  // Who moves the next range. It follows all that the shipper has done, and the route's earlier
  // ones.
  struct Courier {
    Actor reader, writer;
  };
  Courier ship(const Actor& shipper, int peer);

  // Sends a flag after the ranges, and gives what is known to whoever sees it on the peer's host.
  Ticks forward(const Actor& shipper, int peer);

  // The shipper has seen all that it forwarded leave. That says nothing of its arrival.
  void drain(Actor& shipper, int peer) const;
  void drainAll(Actor& shipper) const;

  // Throws a Fault if some range has no flag behind it.
  void requireForwarded(const Actor& shipper) const;

 private:
  struct Route {
    uint32_t reader;  // The writer's strand is the next.
    uint32_t shipped = 0, forwarded = 0;
    Site latest;
  };

  uint32_t firstStrand_;
  std::map<std::pair<uint32_t, int>, Route> routes_;  // By the shipper's strand, and peer.
};

}  // namespace hcomm::inspect
