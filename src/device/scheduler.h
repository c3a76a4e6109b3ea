// Keeps the streams that nobody waits for moving: by any thread that waits for something else, and
// by a worker thread.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "core/per_process.h"
#include "device/stream.h"

namespace hcomm::device {

class Scheduler {
 public:
  static Scheduler& instance() { return perProcess<Scheduler>(); }

  // The first stream starts the worker.
  std::shared_ptr<Stream> createStream();
  void forget(const Stream& stream);

  // A stream has become non-empty, or empty. After the first, call rouseWorker().
  void noteBusyStream() { busyStreams_.fetch_add(1, std::memory_order_seq_cst); }
  void noteIdleStream() { busyStreams_.fetch_sub(1, std::memory_order_relaxed); }
  void rouseWorker();
  int busyStreams() const { return busyStreams_.load(std::memory_order_relaxed); }

  // Drives every stream that needs it, and returns what holds up one of them.
  std::optional<Stream::Holdup> driveAll(bool inspect);

 private:
  using Streams = std::vector<std::shared_ptr<Stream>>;

  void startWorker();
  [[noreturn]] void work();
  void rest();

  std::mutex mutex_;
  // Replaced, never changed, so that a driver can walk it without the lock.
  std::shared_ptr<const Streams> streams_;
  std::condition_variable roused_;
  // The worker sets `asleep_` and then reads `busyStreams_`; a pusher does the reverse. Both are
  // sequentially consistent, so one sees the other.
  std::atomic<int> busyStreams_ = 0;
  std::atomic<bool> asleep_ = false;
};

// Waiter::pause() for a thread that may have other streams to drive meanwhile. `ownStreams` of the
// busy streams are the ones that it is waiting for.
inline bool pauseAndHelp(transport::Waiter& waiter, const transport::Stall& stall,
                         int ownStreams = 0) {
  Scheduler& scheduler = Scheduler::instance();
  if (scheduler.busyStreams() <= ownStreams) [[likely]]
    return waiter.pause(stall);
  const bool helping = scheduler.driveAll(false).has_value();
  return waiter.pause(stall, helping ? transport::Waiter::kNap : transport::Waiter::kLongestSleep);
}

}  // namespace hcomm::device
