// The three forms of output.
#pragma once

#include <ostream>
#include <span>
#include <string>

#include "results.h"

namespace hcomm::bench {

// What holds for a whole run.
struct RunInfo {
  int nranks;
  bool window;
  bool inPlace;
  size_t offset;
  bool stream;
  int calls;        // In each iteration.
  std::string mpi;  // The library's name and version, or empty if it takes no part.
};

// Such as "allreduce float32 sum".
std::string describe(const Workload& workload);

// The backends' times side by side, then any speed-ups, then the counters that explain them.
void printComparison(std::ostream& out, const RunInfo& info, const Sweep& sweep);

// nccl-tests' columns, in one row for each size and backend.
void printNcclTable(std::ostream& out, const RunInfo& info, const Sweep& sweep);

void printJson(std::ostream& out, const RunInfo& info, std::span<const Sweep> run);

}  // namespace hcomm::bench
