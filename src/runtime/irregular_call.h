// Checks the arguments of a collective whose blocks are listed, and writes its table.
#pragma once

#include <vector>

#include "runtime/rebinder.h"

namespace hcomm::runtime {

// The blocks of one buffer, in elements.
struct Blocks {
  static Blocks listed(const void* buffer, const size_t* counts, const size_t* displacements);
  // The same `count` elements, at the buffer's start, for every peer.
  static Blocks single(const void* buffer, size_t count) {
    return {buffer, nullptr, nullptr, count};
  }

  const void* buffer;
  const size_t* counts;
  const size_t* displacements;
  size_t count = 0;
};

// The communicator keeps its TableWriter between calls, so that a warm call allocates nothing.
class TableWriter {
 public:
  explicit TableWriter(Membership self) : self_(self) {}

  void begin(Collective collective, uint64_t factor = 0);
  void add(const Blocks& send, const Blocks& recv, DataType type);
  // As with regularCall(), a reduction is a sum so far. The table lasts until the next begin().
  Call finish(DataType type);

  // Runs begin(), add() and finish() for an earlier call, with its buffers rebound.
  Call rewrite(const Call& call, const Rebinder& rebinder);

 private:
  struct Extent {
    uint64_t start, end;
    bool written;
  };

  Extent checkedBlock(const Blocks& blocks, int peer, DataType type, bool written) const;
  void beginExchange(const void* send, const void* recv);
  void addRow(int peer, Extent sent, Extent received);
  void note(Extent extent);
  void requireNoOverlap();

  Membership self_;
  Collective collective_{};
  Call call_;
  uint64_t exchanges_ = 0;
  uint64_t sendBase_ = 0, recvBase_ = 0;  // What the current exchange's offsets count from.
  size_t longestAt_ = 0;                  // Where its first word is in the table.
  std::vector<uint64_t> table_;
  std::vector<Extent> extents_;
  uint64_t writtenUpTo_ = 0;
  bool writesAscend_ = true;  // Each written extent starts after the one before has ended.
};

}  // namespace hcomm::runtime
