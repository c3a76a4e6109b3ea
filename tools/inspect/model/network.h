// The modelled links and memories. Each performs one transfer at a time, in the order requested.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/costs.h"
#include "topology/topology.h"

namespace hcomm::inspect {

// A rank's memory is its link to itself, which has no latency.
class Network {
 public:
  Network(const Topology& topology, const Costs& costs) : ranks_(topology.ranks()) {
    for (int from = 0; from < ranks_; ++from) {
      for (int to = 0; to < ranks_; ++to) {
        const LinkCost cost =
            from == to ? LinkCost{costs.memoryBytesPerSecond, 0} : topology.costOf(from, to);
        channels_.push_back({cost.bytesPerSecond.value_or(costs.linkBytesPerSecond),
                             cost.latencySeconds.value_or(costs.linkSeconds)});
      }
    }
  }

  double latency(int from, int to) const { return channels_[from * ranks_ + to].latency; }
  double bytesPerSecond(int from, int to) const {
    return channels_[from * ranks_ + to].bytesPerSecond;
  }

  // Starts a transfer, and returns the time at which its last byte arrives.
  double transfer(int from, int to, uint64_t bytes, double now) {
    Channel& channel = channels_[from * ranks_ + to];
    channel.freeAt =
        std::max(channel.freeAt, now) + static_cast<double>(bytes) / channel.bytesPerSecond;
    return channel.freeAt + channel.latency;
  }

 private:
  struct Channel {
    double bytesPerSecond, latency;
    double freeAt = 0;
  };

  int ranks_;
  std::vector<Channel> channels_;
};

}  // namespace hcomm::inspect
