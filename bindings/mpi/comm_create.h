// Creates the hcomm communicator that shadows an MPI communicator.
#pragma once

#include <memory>

#include "shadow_comm.h"

namespace hcomm::mpi {

// Collective. Returns null on every rank if any rank is not `willing`, or fails to join.
std::unique_ptr<ShadowComm> createShadowComm(MPI_Comm comm, int rank, int ranks, bool willing);

}  // namespace hcomm::mpi
