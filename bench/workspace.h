// The input and the output that every backend works on.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "collectives.h"

namespace hcomm::bench {

class Workspace {
 public:
  static constexpr size_t kMaxOffset = 1024;

  // Each buffer holds `capacity` bytes and a word to spare. Shareable ones can be windows. The
  // input starts `offset` bytes into a page, and the output twice as far.
  Workspace(size_t capacity, bool shareable, size_t offset);

  Buffers buffers() const {
    return {block_.get() + offset_, block_.get() + capacity_ + 2 * offset_};
  }
  std::span<std::byte> bytes() const { return {buffers().input, 2 * capacity_ - offset_}; }

 private:
  using Block = std::unique_ptr<std::byte, void (*)(void*)>;

  static Block allocate(size_t bytes, bool shareable);

  size_t capacity_;
  size_t offset_;
  Block block_;
};

}  // namespace hcomm::bench
