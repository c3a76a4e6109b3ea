// This program's operator new, which counts the calling thread's allocations and can refuse them.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

namespace hcomm::test {

struct AllocatorState {
  uint64_t allocations = 0;
  uint64_t firstRefused = 0;
  uint64_t refusals = 0;
};

AllocatorState& allocatorState();

uint64_t allocationsOf(const std::function<void()>& body);

// Refuses `count` allocations of `body`, from the one numbered `first`. Returns whether it got that
// far.
bool refuseAllocations(uint64_t first, uint64_t count, const std::function<void()>& body);
// For a part of such a body. Its allocations are neither refused nor counted.
void withoutRefusals(const auto& part) {
  const AllocatorState before = std::exchange(allocatorState(), {});
  part();
  allocatorState() = before;
}

}  // namespace hcomm::test
