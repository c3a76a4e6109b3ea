// Whether a peer's core shares a cache with this one's.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "core/units.h"

namespace hcomm::transport {

// Measured by timing, because processes migrate, and so do a virtual machine's cores, whatever
// topology the system reports. One thread takes samples at a time.
class Distance {
 public:
  // How long a load must take. Near loads stray above the lower limit, and so there are two.
  struct Limits {
    std::chrono::nanoseconds toStayFar, toBecomeFar;
  };
  static Limits limits();

  // How any call or message polls depends on the distance, so each counts as this much traffic.
  static constexpr uint64_t kTrafficPerCall = kKiB;

  // Counts data that would have moved another way at the other distance.
  void addTraffic(uint64_t bytes) { traffic_ += bytes; }
  bool wantsSample() const { return traffic_ >= kTrafficPerSample; }

  // Loads `word` with acquire. If it no longer holds `seen`, then the peer has written its line
  // since this rank last read it, and the time that the load took is a sample.
  uint64_t sample(const std::atomic<uint64_t>& word, uint64_t seen);
  void note(std::chrono::nanoseconds load);
  // Until the samples say otherwise.
  void assume(bool far);

  // For any thread. Relaxed: it is only advice, and publishes nothing.
  bool isFar() const { return far_.load(std::memory_order_relaxed); }

 private:
  // A sample takes under 1% of the time that this much data does.
  static constexpr uint64_t kTrafficPerSample = kMiB;

  uint64_t traffic_ = kTrafficPerSample - 1;  // The first traffic calls for a sample.
  int contraryWeight_ = 0;                    // Of the latest samples that have said otherwise.
  std::atomic<bool> far_ = false;
};

}  // namespace hcomm::transport
