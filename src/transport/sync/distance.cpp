#include "transport/sync/distance.h"

#include "transport/sync/pretended_load.h"
#include "transport/sync/wait.h"

namespace hcomm::transport {

uint64_t Distance::sample(const std::atomic<uint64_t>& word, uint64_t seen) {
  Clock::now();  // A long call will have pushed the clock's own data out of the cache.
  const Clock::time_point before = Clock::now();
  const Clock::time_point start = Clock::now();
  // The index is 0, but the processor cannot know so until it has read the clock.
  const auto index = static_cast<uint64_t>(start.time_since_epoch().count()) >> 63;
  const uint64_t value = (&word)[index].load(std::memory_order_acquire);
  const Clock::time_point end = Clock::now();
  if (value != seen) note(pretendedLoad.value_or(end - start - (start - before)));
  return value;
}

void Distance::note(std::chrono::nanoseconds load) {
  // A shared cache answers in less, and one on another die or socket about as slowly as memory.
  // On a large die, near loads stray above the lower limit, so becoming far takes the higher one.
  constexpr std::chrono::nanoseconds kLoadToStayFar(75);
  constexpr std::chrono::nanoseconds kLoadToBecomeFar(90);
  constexpr int kSamplesToChange = 3;
  const bool far = load >= (isFar() ? kLoadToStayFar : kLoadToBecomeFar);
  contrarySamples_ = far == isFar() ? 0 : contrarySamples_ + 1;
  if (contrarySamples_ == 0 || contrarySamples_ == kSamplesToChange) assume(far);
}

void Distance::assume(bool far) {
  contrarySamples_ = 0;
  traffic_ = 0;
  far_.store(far, std::memory_order_relaxed);
}

}  // namespace hcomm::transport
