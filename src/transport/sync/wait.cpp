#include "transport/sync/wait.h"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <thread>
#include <utility>

#include "transport/sync/progress_hook.h"

namespace hcomm::transport {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kSpinFor = 50us;
constexpr Clock::duration kLongestNap = 5ms;
// Under a quota what counts is processor time, and a sleep and its wake-up take about this much.
constexpr Clock::duration kThrottledPollFor = 10us;

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

// A membarrier at every nap would keep interrupting the ranks that are at work. Without one a
// wake-up can be missed, which costs no more than the nap.
void napBetweenPolls(const WaitReason& reason) {
  if (reason.flag == nullptr) return std::this_thread::sleep_for(kHookedNap);
  reason.futex->sleep(*reason.flag, reason.seen, {.fenced = true}, kHookedNap);
}

// Registering takes a microsecond while the process has one thread, and about 10 ms after that.
[[gnu::constructor]] void registerForMembarrierEarly() {
  membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
}

}  // namespace

bool enableMembarrier() {
  return membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED) &&
         membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
}

void WakeupFutex::wakeAll() {
  wakeups_.fetch_add(1, std::memory_order_release);
  syscall(SYS_futex, &wakeups_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

bool WakeupFutex::sleep(const Flag& flag, uint64_t seen, WaitStyle style, Clock::duration limit) {
  const uint32_t wakeups = wakeups_.load(std::memory_order_acquire);
  sleepers_.fetch_add(1, std::memory_order_relaxed);
  if (style.fenced || !membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED)) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }
  bool timedOut = false;
  if (flag.load(std::memory_order_relaxed) == seen) {
    const timespec timeout = toTimespec(limit);
    timedOut = syscall(SYS_futex, &wakeups_, FUTEX_WAIT, wakeups, &timeout, nullptr, 0) != 0 &&
               errno == ETIMEDOUT;
  }
  sleepers_.fetch_sub(1, std::memory_order_relaxed);
  return !timedOut;
}

void Waiter::countTime(const WaitReason& reason, Clock::time_point until) {
  const Clock::duration pause = until - std::exchange(counted_, until);
  if (reason.flag == nullptr || reason.timeWaited == nullptr) return;
  reason.timeWaited->fetch_add(toNanoseconds(pause), std::memory_order_relaxed);
}

bool Waiter::backOff(const WaitReason& reason) {
  const Clock::time_point now = Clock::now();
  if (polls_ <= kEagerPolls) {
    polls_ = kEagerPolls + 1;
    since_ = counted_ = now;
  }
  const Clock::duration waited = now - since_;
  const Hook hook = pollProgressHook();
  const bool polls = waited < (reason.style.throttled ? kThrottledPollFor : kYieldFor);
  const bool spins = polls && waited < kSpinFor && !reason.style.oversubscribed;
  if (spins) {
    relax();
  } else if (polls || hook == Hook::kBusy) {
    sched_yield();
  } else if (hook == Hook::kIdle) {
    napBetweenPolls(reason);
  } else {
    // A nap that is a small part of the wait so far adds little to it, and costs less and less.
    const Clock::duration nap = std::min(waited / 16, kLongestNap);
    if (reason.flag == nullptr) {
      std::this_thread::sleep_for(nap);
    } else {
      const bool brief = reason.partial || (reason.style.networked && waited < kYieldFor);
      reason.futex->sleep(*reason.flag, reason.seen, reason.style, brief ? nap : kLongestSleep);
    }
  }
  if (!spins) countTime(reason, Clock::now());  // A spin is counted with the pause after it.
  // Inspect even during progress: in a merged WaitReason, one part may advance while another fails.
  if ((waited < kYieldFor || hook != Hook::kAbsent) && now < nextInspection_) return false;
  return std::exchange(nextInspection_, now + kLongestSleep) != Clock::time_point();
}

}  // namespace hcomm::transport
