// MPI's own way to do each workload.
#pragma once

#include <mpi.h>

#include <optional>
#include <vector>

#include "collectives.h"

namespace hcomm::bench {

// A call's arguments in MPI's types, converted beforehand so that the conversion is not timed.
struct MpiArguments {
  MPI_Datatype type;
  MPI_Op op;
  int count = 0;
  std::vector<int> sendCounts;
  std::vector<int> sendOffsets;
  std::vector<int> receiveCounts;
  std::vector<int> receiveOffsets;

  void resize(const Shape& shape);
};

struct MpiEquivalent {
  void (*call)(const Call& call, const MpiArguments& arguments);
  MpiArguments arguments;
};

std::optional<MpiEquivalent> mpiEquivalentOf(const Workload& workload);

}  // namespace hcomm::bench
