// The part of a communicator's shared segment that detours use.
//
//   part x ranks      part:  scratch | cell x ranks x ranks      cell:  pair flag x 2 | slot x 2
//
// Cell (via, from, to) lies in the part of rank `via`. Only `from` writes it and only `to` reads
// it, so its owner has nothing to do, and no change of members can make two pairs collide.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/units.h"
#include "plan/plan.h"

namespace hcomm {

class RelayLayout {
 public:
  // A pair flag, and then its sender's PreMulSum factor.
  static constexpr uint64_t kPairFlagPitch = plan::kPairFlagBytes + kWord;
  static constexpr uint64_t kSlots = 2 * kCacheLine;  // From the start of a cell.

  // All the cells that one rank can write come to about as much as its staging.
  RelayLayout(int ranks, uint64_t stageBytes)
      : ranks_(ranks),
        scratchBytes_(std::min(stageBytes / 2, 2 * kMiB)),
        slotBytes_(std::bit_floor(std::clamp(stageBytes / ranks / ranks, kCacheLine, 128 * kKiB))) {
  }

  uint64_t scratchBytes() const { return scratchBytes_; }
  uint64_t slotBytes() const { return slotBytes_; }
  uint64_t cellBytes() const { return kSlots + 2 * slotBytes_; }
  uint64_t partBytes() const { return scratchBytes_ + ranks_ * ranks_ * cellBytes(); }
  uint64_t totalBytes() const { return ranks_ * partBytes(); }

  uint64_t scratch(int rank) const { return rank * partBytes(); }
  uint64_t cell(int via, int from, int to) const {
    return scratch(via) + scratchBytes_ + (from * ranks_ + to) * cellBytes();
  }

 private:
  uint64_t ranks_;
  uint64_t scratchBytes_;
  uint64_t slotBytes_;
};

}  // namespace hcomm
