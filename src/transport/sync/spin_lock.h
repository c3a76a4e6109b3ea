// A lock whose release is a plain store.
#pragma once

#include <atomic>

#include "transport/sync/wait.h"

namespace hcomm::transport {

// Unlocking a std::mutex waits for every earlier store to complete, which for a flag that another
// core is polling takes as long as a whole message. A holder must not wait for anything.
class SpinLock {
 public:
  // NOLINTNEXTLINE(readability-identifier-naming): std::unique_lock needs this name.
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void lock() {
    if (!try_lock()) [[unlikely]] {
      waitForHolder();
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void waitForHolder() {
    for (Waiter waiter; !try_lock();) waiter.pause(kWaitForThread);
  }

  std::atomic<bool> held_ = false;  // Its release publishes all that the holder did to the next.
};

}  // namespace hcomm::transport
