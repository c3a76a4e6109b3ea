// The calls that successive iterations make at one size. They are worked out beforehand, so that
// doing so is not timed.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "collectives.h"

namespace hcomm::bench {

// What changes from one call to the next.
struct Variation {
  bool size = false;  // Between half of the full size and all of it.
  bool root = false;
};

// Every rank has the same sizes and roots. The first call has the full size and root 0, and the
// last is followed by the first again.
class CallSequence {
 public:
  CallSequence(const Workload& workload, const Shape& full, Buffers buffers, Variation variation,
               RankInfo self);

  std::span<const Call> calls() const { return calls_; }
  size_t position() const { return position_; }
  const Call& current() const { return calls_[position_]; }
  void select(uint64_t iteration) { position_ = iteration % calls_.size(); }

  // Returns the mean size of the calls that so many iterations make.
  double meanBytes(uint64_t iterations) const;

 private:
  std::vector<Call> calls_;
  size_t position_ = 0;
};

}  // namespace hcomm::bench
