// The modelled links and memories: each carries one transfer at a time, in the order asked.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/topology.h"
#include "model/costs.h"

namespace hcomm::inspect {

// A rank's memory is its link to itself, which has no latency.
class Network {
 public:
  Network(const Topology& topology, const Costs& costs) : ranks_(topology.ranks()) {
    for (int from = 0; from < ranks_; ++from) {
      for (int to = 0; to < ranks_; ++to) {
        const LinkCost cost =
            from == to ? LinkCost{costs.memoryBytesPerSecond, 0} : topology.costOf(from, to);
        ways_.push_back({cost.bytesPerSecond.value_or(costs.linkBytesPerSecond),
                         cost.latencySeconds.value_or(costs.linkSeconds)});
      }
    }
  }

  double latency(int from, int to) const { return ways_[from * ranks_ + to].latency; }
  double bytesPerSecond(int from, int to) const { return ways_[from * ranks_ + to].bytesPerSecond; }

  // When the last byte arrives.
  double carry(int from, int to, uint64_t bytes, double now) {
    Way& way = ways_[from * ranks_ + to];
    way.freeAt = std::max(way.freeAt, now) + static_cast<double>(bytes) / way.bytesPerSecond;
    return way.freeAt + way.latency;
  }

 private:
  struct Way {
    double bytesPerSecond, latency;
    double freeAt = 0;
  };

  int ranks_;
  std::vector<Way> ways_;
};

}  // namespace hcomm::inspect
