// How the ranks of the benchmark agree, on a communicator of their own that is never measured.
#pragma once

#include <cstdint>
#include <hcomm/hcomm.hpp>
#include <span>

#include "hcomm_backend.h"
#include "shapes.h"

namespace hcomm::bench {

class ControlComm {
 public:
  RankInfo self() const { return self_; }
  bool isRoot() const { return self_.rank == 0; }

  void barrier() const { comm_.barrier(); }
  uint64_t sum(uint64_t mine) const { return reduce(mine, hcommSum); }
  uint64_t max(uint64_t mine) const { return reduce(mine, hcommMax); }

 private:
  uint64_t reduce(uint64_t value, hcommRedOp_t op) const {
    const std::span element(&value, 1);
    comm_.allReduce(element, element, op);
    return value;
  }

  Communicator comm_ = initFromEnv("AUTO");
  RankInfo self_ = rankInfoOf(comm_);
};

}  // namespace hcomm::bench
