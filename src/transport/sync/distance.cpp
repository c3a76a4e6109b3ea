#include "transport/sync/distance.h"

#include "transport/sync/wait.h"

namespace hcomm::transport {

void Distance::sample(const std::atomic<uint64_t>& word) {
  Clock::now();  // A long call will have pushed the clock's own data out of the cache.
  const Clock::time_point before = Clock::now();
  const Clock::time_point start = Clock::now();
  // The index is 0, but the processor cannot know so until it has read the clock.
  const auto index = static_cast<uint64_t>(start.time_since_epoch().count()) >> 63;
  static_cast<void>((&word)[index].load(std::memory_order_relaxed));
  note(Clock::now() - start - (start - before));
}

void Distance::note(std::chrono::nanoseconds load) {
  // A shared cache answers in less, and one on another die or socket about as slowly as memory.
  constexpr std::chrono::nanoseconds kFarLoad(75);
  constexpr int kSamplesToChange = 3;
  const bool far = load >= kFarLoad;
  contrarySamples_ = far == isFar() ? 0 : contrarySamples_ + 1;
  if (contrarySamples_ < kSamplesToChange) return;
  contrarySamples_ = 0;
  far_.store(far, std::memory_order_relaxed);
}

}  // namespace hcomm::transport
