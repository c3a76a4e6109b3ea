#include "allocation/allocator.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace hcomm::test {
namespace {

thread_local AllocatorState state;

void* allocate(size_t bytes, size_t alignment) {
  const uint64_t number = state.allocations++;
  void* memory = nullptr;
  if ((number >= state.firstRefused && number - state.firstRefused < state.refusals) ||
      posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), bytes) != 0) {
    throw std::bad_alloc();
  }
  return memory;
}

}  // namespace

AllocatorState& allocatorState() { return state; }

uint64_t allocationsOf(const std::function<void()>& body) {
  state = {};
  body();
  return state.allocations;
}

bool refuseAllocations(uint64_t first, uint64_t count, const std::function<void()>& body) {
  state = {0, first, count};
  body();
  return std::exchange(state, {}).allocations > first;
}

}  // namespace hcomm::test

// The standard library's other forms call these, and its operator delete calls free.
// NOLINTBEGIN(misc-new-delete-overloads,cert-dcl54-cpp)
void* operator new(size_t bytes) { return hcomm::test::allocate(bytes, 1); }

void* operator new(size_t bytes, std::align_val_t alignment) {
  return hcomm::test::allocate(bytes, static_cast<size_t>(alignment));
}
// NOLINTEND(misc-new-delete-overloads,cert-dcl54-cpp)
