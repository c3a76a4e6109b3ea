#include "topology/topology.h"

#include <algorithm>

#include "core/fingerprint.h"

namespace hcomm {

Topology Topology::complete(int ranks) {
  Topology topology(ranks);
  const RankSet all = ~RankSet() >> (HCOMM_MAX_RANKS - ranks);
  for (int rank = 0; rank < ranks; ++rank) topology.neighbours_[rank] = RankSet(all).reset(rank);
  return topology;
}

void Topology::link(int a, int b, const LinkCost& cost) {
  neighbours_[a].set(b);
  neighbours_[b].set(a);
  if (cost.bytesPerSecond || cost.latencySeconds) costs_[std::minmax(a, b)] = cost;
}

LinkCost Topology::costOf(int a, int b) const {
  const auto found = costs_.find(std::minmax(a, b));
  return found == costs_.end() ? LinkCost() : found->second;
}

std::optional<std::pair<int, int>> Topology::missingLink() const {
  for (int a = 0; a < ranks(); ++a) {
    if (neighbours_[a].count() + 1 == neighbours_.size()) continue;
    for (int b = a + 1; b < ranks(); ++b) {
      if (!reaches(a, b)) return std::pair(a, b);
    }
  }
  return std::nullopt;
}

Topology Topology::among(std::span<const int> members) const {
  Topology part(static_cast<int>(members.size()));
  for (int a = 0; a < part.ranks(); ++a) {
    for (int b = 0; b < a; ++b) {
      if (reaches(members[a], members[b])) part.link(a, b, costOf(members[a], members[b]));
    }
  }
  return part;
}

uint64_t Topology::fingerprint() const {
  Fingerprint digest;
  for (int a = 0; a < ranks(); ++a) {
    for (int b = 0; b < a; ++b) digest.add(reaches(a, b) ? 1 : 0);
  }
  return digest.word();
}

}  // namespace hcomm
