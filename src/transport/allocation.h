// Memory from hcommMemAlloc: a shared file, so that a window can map it into the peers.
#pragma once

#include <memory>
#include <span>

#include "transport/shared_memory.h"

namespace hcomm::transport {

class Allocation {
 public:
  // These three use the process's list of allocations.
  static void* allocate(uint64_t bytes);
  static void release(void* start);
  // The one that holds all of `range`, or null. It stays mapped for as long as the pointer is held,
  // so its addresses cannot come to mean other memory.
  static std::shared_ptr<const Allocation> holding(std::span<const std::byte> range);

  explicit Allocation(uint64_t bytes);

  int file() const { return file_.get(); }
  std::span<std::byte> bytes() const { return {mapping_.base(), mapping_.stride()}; }

 private:
  FileDescriptor file_;
  Mapping mapping_;
};

inline bool contains(std::span<const std::byte> outer, std::span<const std::byte> inner) {
  const uint64_t offset = toWord(inner.data()) - toWord(outer.data());
  return offset <= outer.size() && inner.size() <= outer.size() - offset;
}

}  // namespace hcomm::transport
