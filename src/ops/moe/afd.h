// a2e and e2a: micro-batches from attention ranks to expert ranks, and back.
#pragma once

#include <cstdint>

#include "ops/moe/table.h"
#include "ops/tuning.h"
#include "plan/plan.h"

namespace hcomm::ops {

struct AfdShape {
  bool isExpert(int rank) const { return rank < expertRanks; }
  int expertOf(int attentionRank) const { return attentionRank % expertRanks; }
  // How many attention ranks an expert rank has room for, and how many it really serves.
  int slots() const { return (ranks - 1) / expertRanks; }
  int slotsInUse(int expert) const { return (ranks - 1 - expert) / expertRanks; }
  int rankInSlot(int expert, int slot) const { return expert + (slot + 1) * expertRanks; }

  int ranks, expertRanks;
  uint64_t maxTokens, depth;
  // Of one token. The gate's are those of its ids, and again of its scales; 0 without the gate.
  uint64_t sendBytes, returnBytes, gateBytes;
};

// Each rank's part of the window. An expert rank's has no batch slots.
//
//   closed | slot x depth      slot:  pair flag out, tokens | pair flag back | ids | scales | rows
class AfdLayout {
 public:
  // Two words, which the attention rank and its expert rank set once they have finished with it.
  static constexpr uint64_t kClosed = 0;
  // From the start of a batch slot.
  static constexpr uint64_t kPairFlagOut = 0;
  static constexpr uint64_t kTokens = plan::kPairFlagBytes;
  static constexpr uint64_t kPairFlagBack = 2 * kCacheLine;
  static constexpr uint64_t kIds = 4 * kCacheLine;

  explicit AfdLayout(const AfdShape& shape);

  uint64_t scales() const { return kIds + gateBytes_; }
  uint64_t rows() const { return scales() + gateBytes_; }

  uint64_t batchSlot(uint64_t batch) const {
    return kFirstBatchSlot + batch % depth_ * batchSlotBytes_;
  }
  // The count that the slot's pair flags start from in this batch. It may wrap.
  uint64_t firstCount(uint64_t batch) const { return batch / depth_ * batchSlotBytes_; }
  uint64_t partBytes(bool expert) const {
    return kFirstBatchSlot + (expert ? 0 : depth_ * batchSlotBytes_);
  }

 private:
  static constexpr uint64_t kFirstBatchSlot = 2 * kCacheLine;

  uint64_t depth_, gateBytes_, batchSlotBytes_;
};

// Where a call's buffers lie in its input, if it sends, or else in its output.
struct AfdBuffers {
  uint64_t rows = 0, ids = 0, scales = 0, batchSizes = 0, activeMask = 0;
};

// Writes the table for round trip number `batch`. `tokens` counts only in an attention rank's a2e.
void writeAfdTable(Table& table, const AfdLayout& layout, uint64_t batch, uint64_t tokens,
                   const AfdBuffers& buffers);

// In the window, rank r's part starts at r * `stride`.
plan::Plan a2ePlan(const AfdShape& shape, int rank, uint64_t stride, const Tuning& tuning);
plan::Plan e2aPlan(const AfdShape& shape, int rank, uint64_t stride, const Tuning& tuning);

}  // namespace hcomm::ops
