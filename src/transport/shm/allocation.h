// Memory from hcommMemAlloc: a shared file, so that a window can map it into the peers.
#pragma once

#include <memory>
#include <mutex>
#include <span>

#include "transport/shm/shared_memory.h"

namespace hcomm::transport {

class Allocation {
 public:
  // These three use the process's list of allocations.
  static void* allocate(uint64_t bytes);
  static void release(void* start);
  // The one that holds all of `range`, or null. It stays mapped for as long as the pointer is held,
  // so its addresses cannot come to mean other memory.
  static std::shared_ptr<Allocation> holding(std::span<const std::byte> range);

  explicit Allocation(uint64_t bytes);

  std::span<std::byte> bytes() const { return {mapping_.base(), mapping_.stride()}; }

  // The file for a new window to map. An allocation that has been detached first moves into a new
  // one, and loses what other threads write to it meanwhile.
  std::shared_ptr<const FileDescriptor> share();
  // Whether `file` still shows what the memory holds.
  bool isShared(const FileDescriptor& file) const;

  // Makes the memory private to this process, with its addresses and contents unchanged. What
  // others then write to `file` never shows in `range`.
  void detach(const FileDescriptor& file, std::span<const std::byte> range);

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const FileDescriptor> file_;
  Mapping mapping_;
  bool detached_ = false;
};

inline bool contains(std::span<const std::byte> outer, std::span<const std::byte> inner) {
  const uint64_t offset = toWord(inner.data()) - toWord(outer.data());
  return offset <= outer.size() && inner.size() <= outer.size() - offset;
}

}  // namespace hcomm::transport
