// The cells that a rank keeps for one peer, in order of how recently it read them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "transport/shm/layout.h"

namespace hcomm::transport {

// Writing to cache lines that this core has just read is about twice as fast as taking them back
// from the peer's. So a receiver keeps the cell that it has read, and gives the sender another.
//
// It never holds more than a block of cells.
class TradedCells {
 public:
  void addBlock(Cell first) {
    for (Cell index = 0; index < kCellsPerBlock; ++index) addCold(first + index);
  }

  bool empty() const { return begin_ == end_; }
  // Whether this rank was the last to read the cell that take() would give.
  bool hasWarm() const { return warm_ != 0; }

  Cell take() {
    if (hasWarm()) --warm_;
    return at(--end_);
  }

  void addCold(Cell cell) { at(--begin_) = cell; }

  // Keeps `read`, and gives up the coldest cell, which if there is no other is `read` itself.
  Cell trade(Cell read) {
    at(end_++) = read;
    const Cell coldest = at(begin_++);
    warm_ = std::min(warm_ + 1, end_ - begin_);
    return coldest;
  }

 private:
  Cell& at(uint32_t index) { return cells_[index % cells_.size()]; }

  std::array<Cell, 2 * kCellsPerBlock> cells_{};
  uint32_t begin_ = 0, end_ = 0;  // They may wrap.
  uint32_t warm_ = 0;
};

}  // namespace hcomm::transport
