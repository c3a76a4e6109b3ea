// A 64-bit counter that the ranks of a communicator share, and that costs little until it is used.
//
// Rank 0 lends it from a table in System V shared memory, which needs no descriptor and goes with
// the last process that has it attached. Each loan has a range of values of its own, above those of
// earlier loans, so a rank that is late on a freed communicator can't disturb the next borrower.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "arguments.h"

namespace hcomm::mpi {

class SharedCounter {
 public:
  static constexpr uint64_t kRange = uint64_t{1} << 48;

  struct Loan {
    uint64_t ipcNamespace, first;
    int segment, slot;
  };

  // Collective. Null on every rank if they can't share one.
  static std::unique_ptr<SharedCounter> agreeOn(MPI_Comm comm, int rank);

  SharedCounter(const Loan& loan, bool lender) : loan_(loan), lender_(lender) {}
  SharedCounter(const SharedCounter&) = delete;
  SharedCounter& operator=(const SharedCounter&) = delete;
  ~SharedCounter();

  // The range starts here, and the counter starts here or below.
  uint64_t first() const { return loan_.first; }

  // Keeps its slot from being lent again.
  void neverReturn() { lender_ = false; }

  // Null if the system refuses.
  std::atomic<uint64_t>* get();

 private:
  Loan loan_;
  bool lender_;
  void* table_ = nullptr;
};

}  // namespace hcomm::mpi
