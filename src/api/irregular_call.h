// Checks the arguments of a collective whose blocks are listed, and writes its table.
#pragma once

#include <vector>

#include "api/call.h"

namespace hcomm::api {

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

// It is kept between calls, so that a warm one allocates nothing.
class TableWriter {
 public:
  explicit TableWriter(Membership self) : self_(self) {}

  void begin(Collective collective, uint64_t factor = 0);
  void add(const Blocks& send, const Blocks& recv, DataType type);
  // The Call's table lasts until the next begin().
  Call finish(DataType type, ReduceOp op);

 private:
  struct Extent {
    uint64_t start, end;
    bool written;
  };

  Extent checkedBlock(const Blocks& blocks, int peer, DataType type, bool written) const;
  void note(Extent extent);
  void requireNoOverlap();

  Membership self_;
  Collective collective_{};
  Call call_;
  uint64_t exchanges_ = 0;
  std::vector<uint64_t> table_;
  std::vector<Extent> extents_;
};

}  // namespace hcomm::api
