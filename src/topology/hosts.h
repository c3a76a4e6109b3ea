// Which ranks share memory.
#pragma once

#include <span>
#include <vector>

namespace hcomm {

// Hosts are numbered in the order of their lowest ranks.
class Hosts {
 public:
  // One host, with any number of ranks. Only several(), together() and of() apply to it.
  Hosts() = default;

  // Ranks with equal labels are together.
  explicit Hosts(std::span<const int> labels) {
    for (size_t rank = 0; rank < labels.size(); ++rank) {
      size_t host = 0;
      while (host < ranksOn_.size() && labels[ranksOn_[host].front()] != labels[rank]) ++host;
      if (host == ranksOn_.size()) ranksOn_.emplace_back();
      positions_.push_back({static_cast<int>(host), static_cast<int>(ranksOn_[host].size())});
      ranksOn_[host].push_back(static_cast<int>(rank));
    }
  }

  bool several() const { return ranksOn_.size() > 1; }
  bool together(int a, int b) const { return of(a) == of(b); }
  int of(int rank) const { return several() ? positions_[rank].host : 0; }

  int count() const { return static_cast<int>(ranksOn_.size()); }
  const std::vector<int>& ranksOn(int host) const { return ranksOn_[host]; }
  int idOnHost(int rank) const { return positions_[rank].index; }

  // `index` wraps around the host's ranks, so that work can be shared among them.
  int rankAt(int host, int index) const { return ranksOn_[host][index % ranksOn_[host].size()]; }

  // The rank on `host` that takes in the flags and staged data of `rank`'s collectives.
  int gateway(int rank, int host) const { return rankAt(host, idOnHost(rank)); }

 private:
  struct Position {
    int host, index;
  };

  std::vector<Position> positions_;  // By rank.
  std::vector<std::vector<int>> ranksOn_;
};

}  // namespace hcomm
