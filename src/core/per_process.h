// Process-wide state that a forked child starts afresh.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "core/error.h"

namespace hcomm {

// How many forks lie between this process and the one that loaded the library. It changes only in a
// new child, while that has one thread.
inline uint32_t forkDepth = 0;

// Makes `forkDepth` count from now on.
inline void countForks() {
  static const int error = pthread_atfork(nullptr, nullptr, [] { ++forkDepth; });
  if (error != 0) failSystem("register a fork handler", error);
}

// The process's one T, made on first use. It is never destroyed, because other threads may use it
// during exit, and a child abandons its parent's, whose locks may be held by threads it lacks.
template <class T>
T& perProcess() {
  struct Instance {
    uint32_t depth = forkDepth;
    T value;
    const Instance* abandoned = nullptr;  // So that leak checkers can still reach it.
  };
  // Release publishes the constructed instance to every thread that acquires the pointer.
  static constinit std::atomic<Instance*> current = nullptr;
  Instance* instance = current.load(std::memory_order_acquire);
  if (instance == nullptr || instance->depth != forkDepth) [[unlikely]] {
    countForks();
    auto made = std::make_unique<Instance>();
    made->abandoned = instance;
    if (current.compare_exchange_strong(instance, made.get(), std::memory_order_acq_rel)) {
      instance = made.release();
    }
  }
  return instance->value;
}

}  // namespace hcomm
