// How the ranks of the benchmark agree, on a communicator of their own that is never measured.
#pragma once

#include <cstdint>

#include "collectives.h"
#include "handles.h"

namespace hcomm::bench {

class Team {
 public:
  Team() {
    require(hcommCommUserRank(comm_.get(), &seat_.rank));
    require(hcommCommCount(comm_.get(), &seat_.nranks));
  }

  Seat seat() const { return seat_; }
  bool leads() const { return seat_.rank == 0; }

  void barrier() const { require(hcommBarrier(comm_.get(), nullptr), comm_.get()); }
  uint64_t sum(uint64_t mine) const { return reduce(mine, hcommSum); }
  uint64_t max(uint64_t mine) const { return reduce(mine, hcommMax); }

 private:
  uint64_t reduce(uint64_t value, hcommRedOp_t op) const {
    require(hcommAllReduce(&value, &value, 1, hcommUint64, op, comm_.get(), nullptr), comm_.get());
    return value;
  }

  Communicator comm_ = joinRanks("AUTO");
  Seat seat_{};
};

}  // namespace hcomm::bench
