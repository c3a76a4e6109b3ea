// The input and the output that every contender works on.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "collectives.h"

namespace hcomm::bench {

class Workspace {
 public:
  // Each buffer holds at least `capacity` bytes, in whole pages. Shareable ones can be windows.
  Workspace(size_t capacity, bool shareable);

  Buffers buffers() const { return {block_.get(), block_.get() + capacity_}; }
  std::span<std::byte> bytes() const { return {block_.get(), 2 * capacity_}; }

 private:
  using Block = std::unique_ptr<std::byte, void (*)(void*)>;

  static Block allocate(size_t bytes, bool shareable);

  size_t capacity_;
  Block block_;
};

}  // namespace hcomm::bench
