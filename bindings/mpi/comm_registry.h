// Which MPI communicator has which state and ShadowComm, and for how long.
#pragma once

#include "comm_state.h"

namespace hcomm::mpi {

// Null if the communicator is left to MPI. A first call waits for all its ranks, so these are only
// for where MPI needs all of them too.
CommState* stateOf(MPI_Comm comm);
ShadowComm* shadowOf(MPI_Comm comm);

// For the other collectives. It never waits, and is null until one of those has been called.
CommState* existingStateOf(MPI_Comm comm);

// After MPI_Finalize. A session's communicators may still be in use.
void destroyWorldState();

// After MPI has shut down altogether.
void destroyAllStates();

// Around MPI_Comm_free and MPI_Comm_disconnect. The program's own attribute callbacks may still
// call collectives on `comm`, and those are left to MPI.
class FreeGuard {
 public:
  explicit FreeGuard(const MPI_Comm* comm);
  FreeGuard(const FreeGuard&) = delete;
  FreeGuard& operator=(const FreeGuard&) = delete;
  ~FreeGuard();

  static bool includes(MPI_Comm comm);

 private:
  MPI_Comm comm_;
  const FreeGuard* outer_;
};

}  // namespace hcomm::mpi
