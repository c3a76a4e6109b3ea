#include "ops/moe/paths.h"

#include <algorithm>

#include "core/error.h"

namespace hcomm::ops {

Paths::Paths(const Topology& topology, std::span<const int> members)
    : topology_(&topology), members_(members.begin(), members.end()), fewest_(topology.ranks()) {
  for (const int member : members) isMember_.set(member);
  for (size_t first = 0; first < members.size(); ++first) {
    for (const int other : members.subspan(first + 1)) {
      const auto [a, b] = std::minmax(members[first], other);
      const size_t paths = relaysBetween(a, b).count() + (topology.reaches(a, b) ? 1 : 0);
      if (paths == 0) {
        fail(hcommInvalidArgument,
             "ranks {} and {} have no path: the topology has no link between them, and no rank "
             "that is linked to both",
             a, b);
      }
      fewest_ = std::min(fewest_, paths);
    }
  }
}

// Members have their own traffic on every link, so they relay only where nobody else can.
RankSet Paths::relaysBetween(int a, int b) const {
  const RankSet between = topology_->neighboursOf(a) & topology_->neighboursOf(b);
  const RankSet idle = between & ~isMember_;
  return idle.any() || topology_->reaches(a, b) ? idle : between;
}

void Paths::list(int from, int to, std::vector<int>& paths) const {
  paths.clear();
  if (topology_->reaches(from, to)) paths.push_back(to);
  const RankSet relays = relaysBetween(from, to);
  for (int rank = 0; rank < topology_->ranks(); ++rank) {
    if (relays[rank]) paths.push_back(rank);
  }
}

int Paths::forPairFlags(int from, int to) const {
  if (topology_->reaches(from, to)) return to;
  int rank = 0;
  while (!topology_->reaches(from, rank) || !topology_->reaches(rank, to)) ++rank;
  return rank;
}

}  // namespace hcomm::ops
