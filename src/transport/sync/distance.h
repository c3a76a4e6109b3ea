// Whether a peer's core shares a cache with this one's.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace hcomm::transport {

// Measured by timing, because processes migrate, and so do a virtual machine's cores, whatever
// topology the system reports. One thread takes samples at a time.
class Distance {
 public:
  // Times a load of `word`, which the peer has written since this rank last read its line.
  void sample(const std::atomic<uint64_t>& word);
  void note(std::chrono::nanoseconds load);

  // For any thread. Relaxed: it is only advice, and publishes nothing.
  bool isFar() const { return far_.load(std::memory_order_relaxed); }

 private:
  int contrarySamples_ = 0;  // How many samples in a row have said otherwise.
  std::atomic<bool> far_ = false;
};

}  // namespace hcomm::transport
