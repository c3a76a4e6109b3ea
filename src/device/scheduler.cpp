#include "device/scheduler.h"

#include <pthread.h>

#include <thread>

#include "core/signals_blocked.h"

namespace hcomm::device {

std::shared_ptr<Stream> Scheduler::createStream() {
  auto stream = std::make_shared<Stream>();
  const std::lock_guard guard(mutex_);
  auto streams = std::make_shared<Streams>(streams_ ? *streams_ : Streams());
  streams->push_back(stream);
  if (!streams_) startThread(&Scheduler::work);
  streams_ = std::move(streams);
  return stream;
}

void Scheduler::forget(const Stream& stream) {
  const std::lock_guard guard(mutex_);
  auto streams = std::make_shared<Streams>(*streams_);
  std::erase_if(*streams, [&](const auto& other) { return other.get() == &stream; });
  streams_ = std::move(streams);
}

void Scheduler::startThread(void (Scheduler::*body)()) {
  notePass();
  const SignalsBlocked blocked;
  std::thread worker(body, this);
  pthread_setname_np(worker.native_handle(), "hcomm-worker");
  worker.detach();
}

void Scheduler::rouseWorker() {
  rousings_.fetch_add(1, std::memory_order_seq_cst);
  if (!asleep_.load(std::memory_order_seq_cst)) return;
  const std::lock_guard guard(mutex_);
  notePass();
  asleep_.store(false, std::memory_order_relaxed);
  roused_.notify_one();
}

// A caller that polls in a loop must not keep the worker off its core. Work that is only waiting
// for one peer's flag needs no worker.
void Scheduler::handOver(const std::optional<Stream::Holdup>& holdup) {
  if (holdup && holdup->stall.flag != nullptr && !holdup->stall.partial) return;
  rouseWorker();
  roused_.notify_one();  // Ends a nap. One that is missed costs only the rest of the nap.
  // The worker may be in a host function that is waiting for this very caller.
  constexpr auto kHeldUp = std::chrono::milliseconds(50);
  if (transport::Clock::now() - latestPass_.load(std::memory_order_relaxed) > kHeldUp) {
    startThread(&Scheduler::standIn);
  }
  std::this_thread::yield();
}

void Scheduler::standIn() {
  const uint64_t passes = passesOfWorker_.load(std::memory_order_relaxed);
  transport::Waiter waiter;
  while (passesOfWorker_.load(std::memory_order_relaxed) == passes && driveOrPause(waiter)) {
  }
}

// Returns false, at once, if no stream needs a driver.
bool Scheduler::driveOrPause(transport::Waiter& waiter) {
  notePass();
  const uint64_t rousings = rousings_.load(std::memory_order_relaxed);
  auto holdup = driveAll({.inspect = true});
  if (!holdup) return false;
  holdup->stall.style.crowded = true;  // The worker shares its core with the application.
  holdup->stall.partial = true;
  holdup->stall.otherProgress += rousings;
  waiter.pause(holdup->stall);
  return true;
}

std::optional<Stream::Holdup> Scheduler::driveAll(const Drive& how) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Streams> streams = streams_;
  lock.unlock();
  std::optional<Stream::Holdup> chosen;
  if (!streams) return chosen;
  for (const auto& stream : *streams) {
    if (!stream->needsDriver()) continue;
    auto holdup = stream->drive(how);
    if (holdup && chosen) {
      if (chosen->stall.flag == nullptr) chosen->work = std::move(holdup->work);
      chosen->stall.merge(holdup->stall);
    } else if (holdup) {
      chosen = std::move(holdup);
    }
  }
  return chosen;
}

// A caller that queues work and at once waits for it should not pay for waking a thread that then
// has nothing to do. So while streams are in use the worker naps and looks for itself, and it goes
// into the sleep that takes a system call to end only after a while without being roused.
void Scheduler::work() {
  constexpr auto kNap = std::chrono::microseconds(200);
  constexpr int kNapsBeforeSleep = 100;
  transport::Waiter waiter;
  int naps = 0;
  for (uint64_t seen = 0;;) {
    if (const uint64_t rousings = rousings_.load(std::memory_order_acquire); rousings != seen) {
      seen = rousings;
      naps = 0;
    }
    passesOfWorker_.fetch_add(1, std::memory_order_relaxed);
    if (driveOrPause(waiter)) continue;
    if (++naps < kNapsBeforeSleep) {
      waiter = {};
      std::unique_lock lock(mutex_);
      roused_.wait_for(lock, kNap);
    } else {
      sleepUnlessRousedSince(seen);
    }
  }
}

void Scheduler::sleepUnlessRousedSince(uint64_t rousings) {
  std::unique_lock lock(mutex_);
  asleep_.store(true, std::memory_order_seq_cst);
  if (rousings_.load(std::memory_order_seq_cst) == rousings) {
    roused_.wait(lock, [&] { return !asleep_.load(std::memory_order_relaxed); });
  }
  asleep_.store(false, std::memory_order_relaxed);
}

}  // namespace hcomm::device
