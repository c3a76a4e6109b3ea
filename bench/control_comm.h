// The communicator on which a benchmark's ranks synchronise and combine results. It is never timed.
#pragma once

#include <cstdint>
#include <hcomm/hcomm.hpp>
#include <span>
#include <string>

namespace hcomm::bench {

struct RankInfo {
  int rank;
  int nranks;
  bool spansHosts = false;
};

// Creates a communicator of all the ranks that the launcher started, so every rank must call it.
// With an empty `algorithm`, HCOMM_ALGO applies.
inline Communicator initFromEnv(const std::string& engine, const std::string& algorithm = {}) {
  hcommConfig_t config = kDefaultConfig;
  config.engine = engine.c_str();
  if (!algorithm.empty()) config.algorithm = algorithm.c_str();
  return Communicator::fromEnv(config);
}

inline RankInfo rankInfoOf(const Communicator& comm) {
  RankInfo self{comm.rank(), comm.size()};
  for (int rank = 0; rank < self.nranks; ++rank) self.spansHosts |= comm.hostOf(rank) != 0;
  return self;
}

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
