// How the ranks of an MPI communicator agree to have an hcomm one, or all to do without.
#pragma once

#include <memory>

#include "shadow_comm.h"

namespace hcomm::mpi {

// Collective. Gives every rank a ShadowComm, or none of them, as when one isn't `willing`.
std::unique_ptr<ShadowComm> createShadowComm(MPI_Comm comm, int rank, int ranks, bool willing);

}  // namespace hcomm::mpi
