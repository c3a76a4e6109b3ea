// An attribute key that is made on first use, and again once MPI has shut down and restarted.
#pragma once

#include <atomic>
#include <mutex>

#include "arguments.h"

namespace hcomm::mpi {

class Keyval {
 public:
  explicit constexpr Keyval(int (*create)(int* key)) : create_(create) {}

  int get() {
    if (const int key = key_.load(std::memory_order_acquire); key != MPI_KEYVAL_INVALID) return key;
    const std::lock_guard guard(mutex_);
    int key = key_.load(std::memory_order_relaxed);
    if (key == MPI_KEYVAL_INVALID) require(create_(&key));
    key_.store(key, std::memory_order_release);  // Publishes MPI's record of it to other threads.
    return key;
  }

  // MPI has freed its keys, and may give this one's number to the program.
  void forget() { key_.store(MPI_KEYVAL_INVALID, std::memory_order_relaxed); }

 private:
  int (*create_)(int* key);
  std::mutex mutex_;
  std::atomic<int> key_ = MPI_KEYVAL_INVALID;
};

}  // namespace hcomm::mpi
