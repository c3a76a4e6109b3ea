// What a run measures, in the form that the reports read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend.h"
#include "collectives.h"

namespace hcomm::bench {

// One backend at one size.
struct Measurement {
  BackendId requested;
  Selection selection;
  uint64_t iterations = 0;  // In each round.
  double microseconds = 0;
  double algorithmBandwidth = 0;  // GB/s
  double busBandwidth = 0;
  std::optional<uint64_t> wrong;  // Over all ranks and checks. Empty if nothing was checked.
  std::vector<Counter> counters;  // Of one warm iteration, on this rank.
};

// Every backend at one size.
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

// Every size of one workload, smallest first.
struct Sweep {
  Workload workload;
  std::vector<SizeResult> sizes;
};

}  // namespace hcomm::bench
