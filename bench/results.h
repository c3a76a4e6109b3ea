// The results of a run, and the speed-ups that follow from them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend.h"
#include "collectives.h"

namespace hcomm::bench {

// The result of one backend at one size.
struct Measurement {
  BackendId requested;
  Selection selection;
  uint64_t iterations = 0;  // Per round.
  double microseconds = 0;
  double algorithmBandwidth = 0;  // In GB/s, as is the next.
  double busBandwidth = 0;
  std::optional<uint64_t> wrong;  // Over all ranks and checks. Empty if nothing was checked.
  std::vector<Counter> counters;  // This rank's counts for one warm iteration.
};

// The results of every backend at one size.
struct SizeResult {
  size_t bytes;
  size_t count;
  std::vector<Measurement> measurements;

  std::optional<uint64_t> wrong() const {
    std::optional<uint64_t> total;
    for (const Measurement& measurement : measurements) {
      if (measurement.wrong) total = total.value_or(0) + *measurement.wrong;
    }
    return total;
  }
};

// The results of one workload at every size, smallest first.
struct Sweep {
  Workload workload;
  std::vector<SizeResult> sizes;
};

struct Speedup {
  BackendId backend;
  BackendId baseline;
  // The baseline's time divided by the backend's. It is empty at a size where either has no time.
  std::vector<std::optional<double>> bySize;

  // It is empty unless every size has a ratio, because a mean of the rest would not be comparable.
  std::optional<double> geometricMean() const;
};

// Compares each engine with MPI, and each graph with the same calls queued one by one.
std::vector<Speedup> speedupsIn(const Sweep& sweep);

}  // namespace hcomm::bench
