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

  // How many streams are not empty. It only tells a waiting thread whether to look, so is relaxed.
  void noteBusyStream() { busyStreams_.fetch_add(1, std::memory_order_relaxed); }
  void noteIdleStream() { busyStreams_.fetch_sub(1, std::memory_order_relaxed); }
  int busyStreams() const { return busyStreams_.load(std::memory_order_relaxed); }

  // After anything that may have left a stream in need of a driver.
  void rouseWorker();

  // Drives every stream that needs it, and returns what holds up one of them.
  std::optional<Stream::Holdup> driveAll(bool inspect);

 private:
  using Streams = std::vector<std::shared_ptr<Stream>>;

  void startWorker();
  [[noreturn]] void work();
  void sleepUnlessRousedSince(uint64_t rousings);

  std::mutex mutex_;
  // Replaced, never changed, so that a driver can walk it without the lock.
  std::shared_ptr<const Streams> streams_;
  std::condition_variable roused_;
  std::atomic<int> busyStreams_ = 0;
  // The worker sets `asleep_` and then reads `rousings_`; a rouser does the reverse. Both are
  // sequentially consistent, so one sees the other. A rousing publishes what called for it.
  std::atomic<uint64_t> rousings_ = 0;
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
  using Watching = transport::Waiter::Watching;
  return waiter.pause(stall, helping ? Watching::kMore : Watching::kOneThing);
}

}  // namespace hcomm::device
