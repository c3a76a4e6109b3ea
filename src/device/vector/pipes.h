// Follows which of a block's operations are known to have finished, pipe by pipe.
//
// Here every operation has finished when it returns. The language promises less: each pipe runs in
// order, but only a wait orders one after another. A vector clock for each pipe says how much of
// every other's work it has waited for, and so finds a missing wait on every run.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "hcomm/kernel/abi.h"

namespace hcomm::vector {

// Bytes of the local buffer.
struct Extent {
  bool overlaps(Extent other) const { return begin < other.end && other.begin < end; }
  bool covers(Extent other) const { return begin <= other.begin && other.end <= end; }

  uint32_t begin, end;
};

class Pipes {
 public:
  void reset();

  void setFlag(hcommPipe_t from, hcommPipe_t to, int event, const hcommSite_t& site);
  void waitFlag(hcommPipe_t from, hcommPipe_t to, int event);
  void barrier(hcommPipe_t pipe);

  // Only a checked launch calls the rest.
  // Faults unless the access follows every earlier one that it conflicts with.
  void access(hcommPipe_t pipe, Extent extent, bool writes, const hcommSite_t& site);
  // A queue has waited for all that touched one of its buffers.
  void settle(Extent extent);
  void requireFlagsAwaited() const;

 private:
  static constexpr size_t kPipes = hcommPipeAll;
  using Clock = std::array<uint64_t, kPipes>;

  struct Access {
    Extent extent;
    hcommPipe_t pipe;
    bool writes;
    uint64_t time;  // By its own pipe's clock.
    hcommSite_t site;
  };

  struct SetFlag {
    hcommPipe_t from, to;
    int event;
    Clock clock;
    hcommSite_t site;
  };

  std::vector<SetFlag>::iterator find(hcommPipe_t from, hcommPipe_t to, int event);
  void learn(hcommPipe_t pipe, Clock clock);

  std::array<Clock, kPipes> clocks_{};
  std::vector<Access> unsettled_;
  std::vector<SetFlag> flags_;
};

}  // namespace hcomm::vector
