// Takes the place of mpi_session.cpp in a build without MPI.
#include "mpi_session.h"

namespace hcomm::bench {

std::unique_ptr<MpiSession> MpiSession::join(RankInfo /*self*/) { return nullptr; }

}  // namespace hcomm::bench
