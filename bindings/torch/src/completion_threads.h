// Threads that finish the asynchronous calls which nobody is waiting for. hcomm's own worker
// cannot: a future's callbacks may take the GIL, block, and make more calls.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace hcomm::pytorch {

// Tasks start in order, and as a rule one at a time. But one may be waiting for a later one, as
// PowerSGD's callbacks do, so a task that takes long stops holding up the next.
class CompletionThreads {
 public:
  // This process's, which in a forked child is not its parent's. The first call starts a thread.
  static CompletionThreads& instance();

  // For the interpreter's exit: waits until no task is left, and then starts no more. Returns
  // false, and stays open, if that takes longer than `limit`.
  static bool tryClose(std::chrono::milliseconds limit);
  // Whether this thread closed it, and so is the one that tears the interpreter down.
  static bool wasClosedHere();

  // Never runs a task, nor destroys one, so a stream's callback may call it.
  void post(std::function<void()> task);

 private:
  using Clock = std::chrono::steady_clock;

  CompletionThreads() { startThread(); }

  void startThread();
  void serve();
  void awaitTurn(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  std::deque<std::function<void()>> tasks_;
  Clock::time_point latestStart_;
  int idle_ = 0;  // Never 0 while the lock is free, unless the system refused a thread.
  int running_ = 0;
  bool closed_ = false;
};

}  // namespace hcomm::pytorch
