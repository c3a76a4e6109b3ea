// Any bytes are either a sound topology, or InvalidArgument with the file and a position, on one
// line of printable text.
#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "core/error.h"
#include "topology/topology_file.h"

namespace {

bool isSound(const hcomm::Topology& topology) {
  if (topology.ranks() < 1 || topology.ranks() > HCOMM_MAX_RANKS) return false;
  for (int a = 0; a < topology.ranks(); ++a) {
    const hcomm::RankSet& neighbours = topology.neighboursOf(a);
    if (neighbours[a] || (neighbours >> topology.ranks()).any()) return false;
    for (int b = 0; b < a; ++b) {
      const hcomm::LinkCost cost = topology.costOf(a, b);
      const double bandwidth = cost.bytesPerSecond.value_or(1);
      const double latency = cost.latencySeconds.value_or(0);
      if (topology.reaches(a, b) != topology.reaches(b, a)) return false;
      if (!std::isfinite(bandwidth + latency) || bandwidth <= 0 || latency < 0) return false;
    }
  }
  return true;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  bool sound = false;
  try {
    sound = isSound(hcomm::parseTopology({reinterpret_cast<const char*>(data), size}, "f"));
  } catch (const hcomm::Error& error) {
    const std::string_view message = error.what();
    sound =
        error.result() == hcommInvalidArgument && message.starts_with("\"f\", line ") &&
        message.size() < 1000 &&
        std::ranges::all_of(message, [](char letter) { return letter >= ' ' && letter <= '~'; });
  }
  if (!sound) std::abort();
  return 0;
}
