// Keeps MPI's pending sends, receives and one-sided calls moving while this thread waits in hcomm.
#pragma once

#include <hcomm/progress.h>

#include "arguments.h"

namespace hcomm::mpi {

// It lives inside one of the program's MPI calls, where every thread level lets the thread call
// MPI.
//
// Testing a request that never completes always runs MPI's progress engine. A probe would not, once
// it had a message to report.
class Progress {
 public:
  Progress() { hcommThreadExchangeProgressHook(&other_); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    hcommThreadExchangeProgressHook(&other_);
    if (endless_ == MPI_REQUEST_NULL) return;
    PMPI_Grequest_complete(endless_);
    PMPI_Request_free(&endless_);
  }

  void poll() {
    if (endless_ == MPI_REQUEST_NULL) {
      PMPI_Grequest_start([](void*, MPI_Status*) { return MPI_SUCCESS; },
                          [](void*) { return MPI_SUCCESS; }, [](void*, int) { return MPI_SUCCESS; },
                          nullptr, &endless_);
    }
    int done = 0;
    PMPI_Test(&endless_, &done, MPI_STATUS_IGNORE);
  }

 private:
  // MPI doesn't tell whether it had work, and a peer may need an answer at any moment. So the wait
  // never sleeps, just as MPI's own wouldn't.
  static int hook(void* self) {
    static_cast<Progress*>(self)->poll();
    return 1;
  }

  hcommProgressHook_t other_{hook, this};  // Whichever hook the thread doesn't have.
  MPI_Request endless_ = MPI_REQUEST_NULL;
};

}  // namespace hcomm::mpi
