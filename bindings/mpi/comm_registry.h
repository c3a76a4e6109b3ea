// Maps each MPI communicator to its CommState, and controls how long that state lives.
#pragma once

#include "comm_state.h"

namespace hcomm::mpi {

// These return null if the communicator is left to MPI. The first call on a communicator waits for
// all its ranks, so use them only in collectives where MPI would wait for all ranks too.
CommState* stateOf(MPI_Comm comm);
ShadowComm* shadowOf(MPI_Comm comm);

// For the other collectives. It never waits, and returns null until the state has been created.
CommState* existingStateOf(MPI_Comm comm);

// After MPI_Finalize. A session's communicators may still be in use.
void destroyWorldState();

// After MPI has shut down altogether.
void destroyAllStates();

// Held during MPI_Comm_free and MPI_Comm_disconnect. The program's own attribute callbacks may
// still call collectives on `comm`, and those are left to MPI.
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
