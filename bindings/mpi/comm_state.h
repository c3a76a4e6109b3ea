// What the layer keeps for an MPI communicator that might have a ShadowComm.
#pragma once

#include <memory>

#include "arrivals.h"
#include "shadow_comm.h"

namespace hcomm::mpi {

class CommState {
 public:
  // Collective, but cheap: the ShadowComm is created by the first call that can use it.
  CommState(MPI_Comm comm, int rank, int ranks)
      : comm_(comm), rank_(rank), ranks_(ranks), arrivals_(comm, rank, ranks) {}
  CommState(const CommState&) = delete;
  CommState& operator=(const CommState&) = delete;
  ~CommState();

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }
  bool hasShadow() const { return shadow_ != nullptr; }

  // Null if the communicator is left to MPI. The first call waits for all the ranks.
  ShadowComm* shadow() {
    if (!decided_) [[unlikely]] {
      decide();
    }
    return shadow_.get();
  }

  // For a call that MPI might let some rank leave before all have entered it. Null if the call is
  // left to MPI. `bytes` is how much this rank moves. One that is not `willing` leaves it to MPI.
  ShadowComm* shadowIfAllArrive(size_t bytes, bool willing = true);

 private:
  void decide();

  MPI_Comm comm_;
  int rank_, ranks_;
  Arrivals arrivals_;
  bool decided_ = false;
  std::unique_ptr<ShadowComm> shadow_;
};

}  // namespace hcomm::mpi
