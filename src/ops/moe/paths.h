// The ways from one member of a detour to another.
#pragma once

#include <span>
#include <vector>

#include "topology/topology.h"

namespace hcomm::ops {

// A path is named by the rank whose memory the data passes through.
class Paths {
 public:
  // A pair of members without a path is InvalidArgument. It keeps a reference to `topology`.
  Paths(const Topology& topology, std::span<const int> members);

  const std::vector<int>& members() const { return members_; }

  // Of the pair that has the fewest.
  size_t fewest() const { return fewest_; }

  // In the order of the slices: the direct link, which is `to`, and then the relays by rank.
  void list(int from, int to, std::vector<int>& paths) const;

  // The path of the two ranks' pair flags. It is the same among any members, because the flags'
  // counts carry over from call to call.
  int forPairFlags(int from, int to) const;

 private:
  RankSet relaysBetween(int a, int b) const;

  const Topology* topology_;
  std::vector<int> members_;
  RankSet isMember_;
  size_t fewest_;
};

}  // namespace hcomm::ops
