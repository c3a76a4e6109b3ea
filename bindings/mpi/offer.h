// The boundary of the entry points: no exception crosses it, and every call is counted.
#pragma once

#include <concepts>
#include <new>

#include "arguments.h"
#include "report.h"

namespace hcomm::mpi {

// After a failure the call is not passed on to MPI, because the peers may be waiting in hcomm.
template <std::invocable Take>
Outcome offer(Collective collective, MPI_Comm comm, Take take) noexcept {
  Outcome outcome;
  try {
    outcome = take();
  } catch (const MpiError& error) {
    outcome = error.code;
  } catch (const std::bad_alloc&) {
    PMPI_Comm_call_errhandler(comm, MPI_ERR_NO_MEM);
    outcome = MPI_ERR_NO_MEM;
  }
  countCall(collective, outcome.has_value());
  return outcome;
}

}  // namespace hcomm::mpi
