// The engine and algorithm that ran a communicator's latest call.
#pragma once

#include <atomic>

#include "core/config.h"

namespace hcomm::runtime {

struct alignas(2) EngineAndAlgorithm {
  EngineKind engine = EngineKind::kAuto;  // Before the first call.
  Algorithm algorithm{};
};

// Relaxed: a reader has synchronised with the call by other means.
class LatestSelection {
 public:
  EngineAndAlgorithm get() const { return selected_.load(std::memory_order_relaxed); }
  void set(EngineAndAlgorithm selected) { selected_.store(selected, std::memory_order_relaxed); }

 private:
  std::atomic<EngineAndAlgorithm> selected_;
};

}  // namespace hcomm::runtime
