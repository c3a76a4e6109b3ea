// A stream: work that runs in order, driven by whichever thread is waiting for it.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "device/work.h"

namespace hcomm::device {

class Stream {
 public:
  // Holds the blocked work too, so that the memory that `waitReason` points to stays mapped.
  struct StreamWait {
    transport::WaitReason waitReason;
    std::shared_ptr<Work> work;  // Null if it isn't the work that is in the way.
  };

  void push(const std::shared_ptr<Work>& work);

  // synchronize() waits for the work pushed so far, and query() runs only brief work. Both throw
  // the first error since they last reported one.
  void synchronize();
  bool query();

  // Runs what it can of the work pushed so far, unless another thread is doing so. Returns nothing
  // if that has all finished.
  std::optional<StreamWait> drive(Drive how);

  // Whether it has work, and no thread in synchronize() to run it.
  bool needsDriver() const;

 private:
  std::shared_ptr<Work> front(std::optional<Error>& earlier);
  void pop(std::optional<Error> error);
  void report();

  std::mutex mutex_;  // For the queue and the error.
  std::deque<std::shared_ptr<Work>> queue_;
  std::optional<Error> error_;
  std::atomic<uint64_t> pushed_ = 0;
  std::atomic<uint64_t> popped_ = 0;    // Its release publishes the finished work's results.
  std::atomic<int> waiters_ = 0;        // Only a hint to other drivers, so relaxed.
  std::atomic<uint64_t> progress_ = 0;  // Of the latest wait, for threads that find `driven_` set.
  // Not a mutex, because a driver may come back to this stream while it is helping others. Its
  // release hands the front work's state to the next driver.
  std::atomic_flag driven_;
};

}  // namespace hcomm::device
