// The input and output buffers that every backend uses.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <hcomm/hcomm.hpp>
#include <memory>
#include <span>
#include <string>

#include "collectives.h"

namespace hcomm::bench {

class Workspace {
 public:
  static constexpr size_t kMaxOffset = 1024;

  // Each buffer holds `capacity` bytes, and one more word for the timer. Only shareable buffers can
  // be windows. The input starts `offset` bytes into a page, and the output twice as far.
  Workspace(size_t capacity, bool shareable, size_t offset)
      : capacity_(((capacity + 2 * offset + sizeof(uint64_t)) / kPage + 1) * kPage),
        offset_(offset),
        shared_(shareable ? 2 * capacity_ : 0) {
    if (!shareable) heap_.reset(static_cast<std::byte*>(std::aligned_alloc(kPage, 2 * capacity_)));
    if (start() == nullptr) {
      throw std::runtime_error("cannot allocate " + std::to_string(2 * capacity_) +
                               " bytes of buffers");
    }
    std::ranges::fill(bytes(), std::byte{0});  // Page faults must not be timed.
  }

  Buffers buffers() const { return {start() + offset_, start() + capacity_ + 2 * offset_}; }
  std::span<std::byte> bytes() const { return {buffers().input, 2 * capacity_ - offset_}; }

 private:
  static constexpr size_t kPage = 4096;

  std::byte* start() const { return heap_ ? heap_.get() : shared_.data(); }

  size_t capacity_;
  size_t offset_;
  SharedBuffer<std::byte> shared_;
  std::unique_ptr<std::byte, void (*)(void*)> heap_{nullptr, std::free};
};

}  // namespace hcomm::bench
