#include "device/vector/thread_pool.h"

#include <algorithm>
#include <system_error>
#include <thread>

#include "core/per_process.h"
#include "core/signals_blocked.h"

namespace hcomm::vector {

void ThreadPool::share(const std::function<void()>& work, int helpers, const cpu_set_t& cores) {
  auto& pool = perProcess<ThreadPool>();
  Job job{work, cores, helpers};
  std::unique_lock lock(pool.mutex_);
  pool.addThreads(helpers);
  pool.jobs_.push_back(&job);
  lock.unlock();
  pool.posted_.notify_all();
  work();
  lock.lock();
  std::erase(pool.jobs_, &job);
  pool.left_.wait(lock, [&] { return job.helping == 0; });
}

void ThreadPool::addThreads(int helpers) {
  for (; threadCount_ < helpers; ++threadCount_) {
    try {
      const SignalsBlocked blocked;
      std::thread helper([this] { help(); });
      pthread_setname_np(helper.native_handle(), "hcomm-vector");
      helper.detach();
    } catch (const std::system_error&) {
      return;  // The blocks run all the same, on fewer cores.
    }
  }
}

void ThreadPool::help() {
  cpu_set_t own{};
  std::unique_lock lock(mutex_);
  for (;;) {
    const auto open = std::ranges::find_if(jobs_, [](Job* job) { return job->openSlots > 0; });
    if (open == jobs_.end()) {
      posted_.wait(lock);
      continue;
    }
    Job& job = **open;
    --job.openSlots;
    ++job.helping;
    lock.unlock();
    if (!CPU_EQUAL(&own, &job.cores) && sched_setaffinity(0, sizeof own, &job.cores) == 0) {
      own = job.cores;
    }
    job.work();
    lock.lock();
    if (--job.helping == 0) left_.notify_all();
  }
}

}  // namespace hcomm::vector
