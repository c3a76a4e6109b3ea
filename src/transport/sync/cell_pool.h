// One rank's cells, in which it stages fragments for any peer.
#pragma once

#include <optional>
#include <vector>

#include "transport/shm/segment.h"

namespace hcomm::transport {

// A peer holds at most a block's worth of cells, and the pool may grow to a block for each peer. So
// it never runs out, and a peer that does not receive cannot hold up the messages to another.
class CellPool {
 public:
  explicit CellPool(const Segment& segment) : segment_(segment) {}

  // The first cell of a block that one peer keeps for good. Only the first few peers get one.
  // Each cell has pages for kShortCellBytes, and whoever stages more there must reserve the rest.
  std::optional<Cell> takeBlock() {
    if (blocksKept_ == kMostBlocksKept) return std::nullopt;
    ++blocksKept_;
    return grow(kShortCellBytes);
  }

  bool mustGrowToLend() const { return free_.empty(); }
  Cell lend() {
    if (mustGrowToLend()) {
      const Cell first = grow(segment_.layout().cellBytes());
      for (Cell index = 0; index < kCellsPerBlock; ++index) free_.push_back(first + index);
    }
    const Cell cell = free_.back();
    free_.pop_back();
    return cell | kBorrowedCell;
  }
  void giveBack(Cell cell) { free_.push_back(cell & ~kBorrowedCell); }

 private:
  // Enough for the neighbours in a three-dimensional grid, and in a pipeline.
  static constexpr int kMostBlocksKept = 8;

  Cell grow(uint64_t mostBytesEach) {
    const Layout& layout = segment_.layout();
    const uint64_t block = layout.cellBlock(segment_.rank(), blocks_);
    for (Cell index = 0; index < kCellsPerBlock; ++index) {
      segment_.reserve(block + index * layout.cellBytes(),
                       std::min(layout.cellBytes(), mostBytesEach));
    }
    return blocks_++ * kCellsPerBlock;
  }

  const Segment& segment_;
  int blocks_ = 0;
  int blocksKept_ = 0;
  std::vector<Cell> free_;
};

}  // namespace hcomm::transport
