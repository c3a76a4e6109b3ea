// Divides the cores that the launcher may use among the ranks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace hcomm::run {

// Hardware threads, by the operating system's numbers.
using Cpus = std::vector<unsigned>;

// Gives each rank a run of whole cores, or one core to share when the ranks outnumber them. Shares
// differ by at most one, and neighbouring ranks get neighbouring cores, which share the most cache.
inline std::vector<Cpus> divide(const std::vector<Cpus>& cores, size_t nranks) {
  std::vector<Cpus> shares(nranks);
  for (size_t rank = 0; rank < nranks; ++rank) {
    const size_t first = rank * cores.size() / nranks;
    const size_t end = std::max((rank + 1) * cores.size() / nranks, first + 1);
    for (size_t core = first; core < end; ++core) {
      shares[rank].insert(shares[rank].end(), cores[core].begin(), cores[core].end());
    }
  }
  return shares;
}

}  // namespace hcomm::run
