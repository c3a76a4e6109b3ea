// Decides, alike on every rank, whether all of them have reached a call in time for hcomm to run
// it.
//
// MPI may let a rank leave a Bcast, Reduce or Alltoallv before some peer has entered it, and
// programs come to depend on that. No size is safe: eager limits are settings, and in a tree a rank
// needs only its neighbours. hcomm would keep that rank waiting for ever. So the ranks first count
// themselves in shared memory. One that has waited too long closes the count, and then the call is
// MPI's on every rank, including those that come later.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "shared_counter.h"

namespace hcomm::mpi {

class Arrivals {
 public:
  // Collective.
  Arrivals(MPI_Comm comm, int rank, int ranks);

  // Every rank calls this once for each such collective, with the number of bytes that it moves.
  // After getting true, a rank may call again only once it knows that every peer has got true too.
  // A rank may stop calling for good, and its peers then get false. All ranks get false if one is
  // not `willing`.
  bool allArrive(size_t bytes, bool willing);

  // After a failed call, a peer may still be looking at the counter.
  void keepCounterOutOfUse() {
    if (counter_) counter_->neverReturn();
  }

 private:
  std::unique_ptr<SharedCounter> counter_;
  int ranks_;
  std::chrono::duration<double> maxWait_;
  uint64_t calls_ = 0;
};

}  // namespace hcomm::mpi
