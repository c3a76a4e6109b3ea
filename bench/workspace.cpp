#include "workspace.h"

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <hcomm/hcomm.hpp>
#include <stdexcept>
#include <string>

namespace hcomm::bench {
namespace {

constexpr size_t kPage = 4096;

}  // namespace

Workspace::Workspace(size_t capacity, bool shareable, size_t offset)
    : capacity_(((capacity + 2 * offset + sizeof(uint64_t)) / kPage + 1) * kPage),
      offset_(offset),
      block_(allocate(2 * capacity_, shareable)) {
  std::memset(bytes().data(), 0, bytes().size());  // Page faults must not be timed.
}

Workspace::Block Workspace::allocate(size_t bytes, bool shareable) {
  void* memory = nullptr;
  if (shareable) {
    check(hcommMemAlloc(&memory, bytes));
    return {static_cast<std::byte*>(memory), [](void* block) { hcommMemFree(block); }};
  }
  memory = std::aligned_alloc(kPage, bytes);
  if (memory == nullptr) {
    throw std::runtime_error("cannot allocate " + std::to_string(bytes) + " bytes of buffers");
  }
  return {static_cast<std::byte*>(memory), [](void* block) { std::free(block); }};
}

}  // namespace hcomm::bench
