#include "completion_threads.h"

#include <pthread.h>

#include <atomic>
#include <system_error>
#include <thread>

namespace hcomm::pytorch {
namespace {

constexpr auto kMaxStartDelay = std::chrono::milliseconds(1);
constexpr int kMostIdleThreads = 2;

// Never freed, because its threads are never joined. The store's release publishes the object.
std::atomic<CompletionThreads*> currentInstance = nullptr;
thread_local bool closedHere = false;

}  // namespace

CompletionThreads& CompletionThreads::instance() {
  if (CompletionThreads* existing = currentInstance.load(std::memory_order_acquire))
    return *existing;
  static std::mutex starting;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { starting.lock(); }, [] { starting.unlock(); },
                     [] {
                       currentInstance = nullptr;
                       closedHere = false;
                       starting.unlock();
                     });
  const std::lock_guard guard(starting);
  if (currentInstance == nullptr) currentInstance = new CompletionThreads;
  return *currentInstance;
}

bool CompletionThreads::tryClose(std::chrono::milliseconds limit) {
  CompletionThreads* const self = currentInstance;
  if (self == nullptr) return closedHere = true;
  std::unique_lock lock(self->mutex_);
  const auto isDone = [&] {
    return self->closed_ || (self->running_ == 0 && self->tasks_.empty());
  };
  self->closed_ = self->finished_.wait_for(lock, limit, isDone);
  return closedHere = self->closed_;
}

bool CompletionThreads::wasClosedHere() { return closedHere; }

void CompletionThreads::post(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  lock.unlock();
  posted_.notify_one();
}

void CompletionThreads::startThread() {
  std::thread([this] { serve(); }).detach();
  ++idle_;
}

void CompletionThreads::awaitTurn(std::unique_lock<std::mutex>& lock) {
  for (;;) {
    posted_.wait(lock, [&] { return !tasks_.empty() && !closed_; });
    const Clock::time_point overdue = latestStart_ + kMaxStartDelay;
    if (running_ == 0 || Clock::now() >= overdue) return;
    posted_.wait_until(lock, overdue);
  }
}

void CompletionThreads::serve() {
  pthread_setname_np(pthread_self(), "hcomm-complete");
  std::unique_lock lock(mutex_);
  for (;; ++idle_) {
    awaitTurn(lock);
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    latestStart_ = Clock::now();
    ++running_;
    try {
      if (--idle_ == 0) startThread();
    } catch (const std::system_error&) {  // Later tasks then wait for this one.
    }
    if (!tasks_.empty()) posted_.notify_one();  // Someone has to watch the time.
    lock.unlock();
    task();
    task = nullptr;  // What it owns may need the GIL to go.
    lock.lock();
    --running_;
    finished_.notify_all();
    if (idle_ >= kMostIdleThreads) return;
  }
}

}  // namespace hcomm::pytorch
