// A shadow communicator: the hcomm communicator that runs an MPI communicator's collectives.
#pragma once

#include <hcomm/hcomm.h>

#include <concepts>
#include <exception>
#include <new>

#include "arguments.h"
#include "progress.h"
#include "staging.h"

namespace hcomm::mpi {

// It needs no lock, because MPI allows only one thread at a time in a communicator's collectives.
class ShadowComm {
 public:
  // It takes over `handle`.
  ShadowComm(MPI_Comm owner, hcommComm_t handle, int rank, int ranks)
      : owner_(owner), handle_(handle), rank_(rank), ranks_(ranks), staging_(owner, ranks) {}
  ShadowComm(const ShadowComm&) = delete;
  ShadowComm& operator=(const ShadowComm&) = delete;
  ~ShadowComm() { hcommCommDestroy(handle_); }

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }
  bool hasFailed() const { return handle_ == nullptr; }

  // Returns MPI's code for the call. The peers are in hcomm by now, so there is no way back to MPI.
  // hcomm refuses overlapping and misaligned buffers without involving the peers, so such a call is
  // tried again with copies of the buffers.
  template <std::invocable<Staging&, hcommComm_t> Call>
  int run(Call call) noexcept {
    if (handle_ == nullptr) return raise();
    try {
      const Progress progress;
      staging_.begin(false);
      hcommResult_t result = call(staging_, handle_);
      if (result == hcommInvalidArgument) [[unlikely]] {
        staging_.begin(true);
        result = call(staging_, handle_);
      }
      if (result != hcommSuccess) throw std::runtime_error(hcommGetLastError(handle_));
      staging_.deliver();
      return MPI_SUCCESS;
    } catch (const std::bad_alloc&) {
      giveUp("out of memory for a packed copy of a buffer");
    } catch (const std::exception& error) {
      giveUp(error.what());
    }
    return raise();
  }

 private:
  // Fails this call and every later one, here and on the ranks that would wait for this one.
  void giveUp(const char* reason) noexcept;
  int raise() const;

  MPI_Comm owner_;
  hcommComm_t handle_;  // Null once it has failed.
  int rank_, ranks_;
  int error_ = MPI_ERR_OTHER;
  Staging staging_;
};

}  // namespace hcomm::mpi
