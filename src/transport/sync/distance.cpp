#include "transport/sync/distance.h"

#include <algorithm>

#include "core/processor.h"
#include "transport/sync/pretended_load.h"
#include "transport/sync/wait.h"

namespace hcomm::transport {

uint64_t Distance::sample(const std::atomic<uint64_t>& word, uint64_t seen) {
  // A long call will have pushed the word's page out of the TLB, and the clock's own data out of
  // the cache. The line that is half a page away brings the page back, but not the word.
  constexpr uint64_t kHalfPage = 2 * kKiB;
  __builtin_prefetch(toPointer<const void>(toWord(&word) ^ kHalfPage));
  Clock::now();
  const Clock::time_point before = Clock::now();
  const Clock::time_point start = Clock::now();
  // The index is 0, but the processor cannot know so until it has read the clock.
  const auto index = static_cast<uint64_t>(start.time_since_epoch().count()) >> 63;
  const uint64_t value = (&word)[index].load(std::memory_order_acquire);
  const Clock::time_point end = Clock::now();
  if (value != seen) note(pretendedLoad.value_or(end - start - (start - before)));
  return value;
}

// A shared cache answers in less, and one on another die or socket about as slowly as memory.
Distance::Limits Distance::limits() {
  using namespace std::chrono_literals;
  return hasSocketWideCache() ? Limits{115ns, 130ns} : Limits{75ns, 90ns};
}

void Distance::note(std::chrono::nanoseconds load) {
  constexpr int kWeight = 4, kWeightToChange = 3 * kWeight;
  // A hit in this core's own cache says little, because the processor often fetches the line early.
  // But for a peer on the same core, every load is one.
  constexpr std::chrono::nanoseconds kLeastMiss(15);
  const bool far = load >= (isFar() ? limits().toStayFar : limits().toBecomeFar);
  if (load < kLeastMiss) {
    contraryWeight_ = std::max(contraryWeight_ + (isFar() ? 1 : -1), 0);
  } else {
    contraryWeight_ = far == isFar() ? 0 : contraryWeight_ + kWeight;
  }
  if (contraryWeight_ == 0 || contraryWeight_ >= kWeightToChange) assume(far);
}

void Distance::assume(bool far) {
  contraryWeight_ = 0;
  traffic_ = 0;
  far_.store(far, std::memory_order_relaxed);
}

}  // namespace hcomm::transport
