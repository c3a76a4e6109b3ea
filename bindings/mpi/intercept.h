// The boundary of the entry points: no exception crosses it, and every call is counted.
#pragma once

#include <concepts>
#include <new>

#include "arguments.h"
#include "report.h"

namespace hcomm::mpi {

template <std::invocable Work>
Outcome withoutExceptions(MPI_Comm comm, Work work) noexcept {
  try {
    return work();
  } catch (const MpiError& error) {
    return error.code;
  } catch (const std::bad_alloc&) {
    PMPI_Comm_call_errhandler(comm, MPI_ERR_NO_MEM);
    return MPI_ERR_NO_MEM;
  }
}

// After a failure the call is not passed on to MPI, because the peers may be waiting in hcomm.
template <std::invocable Take>
Outcome intercept(Collective collective, MPI_Comm comm, Take take) noexcept {
  const Outcome outcome = withoutExceptions(comm, take);
  countCall(collective, outcome.has_value());
  return outcome;
}

}  // namespace hcomm::mpi
