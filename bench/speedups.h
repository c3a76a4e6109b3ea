// The ratios worth reading from a series: hcomm against MPI, and a graph against queued calls.
#pragma once

#include <optional>
#include <vector>

#include "results.h"

namespace hcomm::bench {

struct Speedup {
  BackendId backend;
  BackendId baseline;
  // The baseline's time over the backend's, for each heat. Empty where either has no time.
  std::vector<std::optional<double>> bySize;

  // Empty unless every size has a ratio, because a mean of the others would not be comparable.
  std::optional<double> geometricMean() const;
};

std::vector<Speedup> speedupsIn(const Sweep& sweep);

}  // namespace hcomm::bench
