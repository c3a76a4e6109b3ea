// What the layer tells the user, on stderr.
#pragma once

#include <cstdint>

namespace hcomm::mpi {

enum class Collective : uint8_t {
  kAllreduce,
  kAllgather,
  kReduceScatter,
  kReduceScatterBlock,
  kAlltoall,
  kAlltoallv,
  kBcast,
  kReduce,
  kBarrier,
};

enum class Event : uint8_t { kMade, kFreed };

// Whether HCOMM_MPI_REPORT is on. The next three do nothing without it.
bool isReporting();
void countCall(Collective collective, bool taken);
void countCommunicator(Event event);
void printReport(int rank);

// Says why a communicator is left to MPI, once in a process.
void warnOfFallback(const char* reason);

}  // namespace hcomm::mpi
