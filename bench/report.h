// Prints the results of the collectives on standard output, in one of three formats.
#pragma once

#include <span>
#include <string>

#include "options.h"
#include "results.h"

namespace hcomm::bench {

// The settings that are the same for a whole run.
struct RunInfo {
  const Options& options;
  int nranks;
  std::string mpi;  // The library's name and version, or empty if it takes no part.
};

// Returns a description such as "allreduce float32 sum".
std::string describe(const Workload& workload);

// Prints the backends' times side by side, then any speed-ups, then the counters that explain them.
void printComparison(const RunInfo& info, const Sweep& sweep);

// Prints nccl-tests' columns, in one row for each size and backend.
void printNcclTable(const RunInfo& info, const Sweep& sweep);

void printJson(const RunInfo& info, std::span<const Sweep> run);

}  // namespace hcomm::bench
