// Which ranks are linked to which, and what each link costs.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "hcomm/hcomm.h"

namespace hcomm {

using RankSet = std::bitset<HCOMM_MAX_RANKS>;

// Only the cost model reads these.
struct LinkCost {
  std::optional<double> bytesPerSecond;  // In each direction.
  std::optional<double> latencySeconds;
};

// Links work both ways. A rank reaches its own memory without one.
class Topology {
 public:
  // Without any link.
  explicit Topology(int ranks) : neighbours_(ranks) {}
  static Topology complete(int ranks);

  void link(int a, int b, const LinkCost& cost = {});

  int ranks() const { return static_cast<int>(neighbours_.size()); }
  const RankSet& neighboursOf(int rank) const { return neighbours_[rank]; }
  bool reaches(int from, int to) const { return from == to || neighbours_[from][to]; }
  LinkCost costOf(int a, int b) const;

  // The first pair that has no link.
  std::optional<std::pair<int, int>> missingLink() const;

  // The links between `members`, renumbered by their positions in the list.
  Topology among(std::span<const int> members) const;

  // A digest of which links exist, for ranks to compare.
  uint64_t fingerprint() const;

 private:
  std::vector<RankSet> neighbours_;
  std::map<std::pair<int, int>, LinkCost> costs_;  // The lower rank first.
};

}  // namespace hcomm
