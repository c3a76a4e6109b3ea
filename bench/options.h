// The command line, checked and expanded into what is to be measured.
#pragma once

#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "bench_driver.h"
#include "collectives.h"
#include "hcomm_backend.h"
#include "moe/layer.h"

namespace hcomm::bench {

enum class Format { kCompare, kNccl, kJson };

struct Options {
  std::vector<Workload> workloads;
  std::vector<size_t> sizes;  // In bytes, ascending.
  std::vector<Engine> engines;
  std::vector<Algorithm> algorithms;
  DriverOptions timing;
  std::vector<Submission> submissions;
  bool window = false;
  bool inPlace = false;
  size_t offset = 0;  // Of the input from a page, in bytes.
  bool withoutMpi = false;
  Format format = Format::kCompare;
  std::vector<MoeShape> layers;  // Instead of the workloads.
};

// The command line asked for help, or made no sense.
struct EarlyExit {
  int status;
  std::string message;
};

std::variant<Options, EarlyExit> parseOptions(int argc, char** argv, int nranks);

}  // namespace hcomm::bench
