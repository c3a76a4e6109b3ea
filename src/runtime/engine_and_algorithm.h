// What ran a communicator's latest call.
#pragma once

#include <atomic>

#include "core/config.h"

namespace hcomm::runtime {

struct alignas(2) Route {
  EngineKind engine = EngineKind::kAuto;  // Before the first call.
  Algorithm algorithm{};
};

// Relaxed: a reader has synchronised with the call by other means.
class LatestRoute {
 public:
  Route get() const { return route_.load(std::memory_order_relaxed); }
  void set(Route route) { route_.store(route, std::memory_order_relaxed); }

 private:
  std::atomic<Route> route_;
};

}  // namespace hcomm::runtime
