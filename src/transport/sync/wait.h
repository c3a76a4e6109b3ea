// The one wait routine, and the futex that ends its sleep.
#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <ctime>
#include <thread>

#include "core/units.h"

namespace hcomm::transport {

using Clock = std::chrono::steady_clock;

inline timespec toTimespec(Clock::duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {seconds.count(), std::chrono::nanoseconds(duration - seconds).count()};
}

inline int64_t toNanoseconds(Clock::duration duration) {
  return std::chrono::nanoseconds(duration).count();
}

// `magic << 32 | value`. It has one writer, whose release store publishes everything that it wrote
// before; readers load it with acquire.
using Flag = std::atomic<uint64_t>;

// How a communicator's ranks wait. All of them use the same.
struct WaitStyle {
  bool oversubscribed = false;  // Spinning would only keep the awaited rank off its core.
  bool fenced = true;  // Signallers fence, because sleepers cannot or would often call membarrier.
  bool throttled = false;  // The ranks exceed a CPU quota, which even a wait that yields uses up.
  bool networked = false;  // A flag arrives soonest if its waiter keeps polling the network.
};

// Lets membarrier reach this process. Returns false where that is denied.
bool enableMembarrier();

// For a rank that has just signalled, and is about to poll a peer that does the same.
//
// A poll that comes before the peer's store takes the flag's line away, so that it crosses between
// the cores twice. Processors issue loads far ahead, and this keeps the first poll after the rank's
// own store. With `drains`, it also waits until that store is visible, which between distant cores
// brings a rank whose line was taken back into step with its peer. Correctness needs neither.
inline void holdBackPoll([[maybe_unused]] bool drains) {
#if defined(__x86_64__)
  drains ? __builtin_ia32_mfence() : __builtin_ia32_lfence();
#endif
}

// Threads that wait for any flag of one writer sleep on that writer's futex.
//
// The writer stores a flag and then loads `sleepers_`; a sleeper adds to `sleepers_` and then loads
// the flag. One of them must see the other, which takes a full barrier in both. The sleeper's
// membarrier supplies the writer's too, so the writer pays only a load from its own cache.
class WakeupFutex {
 public:
  // After storing a flag.
  void wake(WaitStyle style) {
    if (style.fenced) {
      std::atomic_thread_fence(std::memory_order_seq_cst);
    } else {
      std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    if (sleepers_.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      wakeAll();
    }
  }

  // Returns true when woken, or at once if `flag` no longer holds `seen`, and false after `limit`.
  bool sleep(const Flag& flag, uint64_t seen, WaitStyle style, Clock::duration limit);

  int sleepers() const { return static_cast<int>(sleepers_.load(std::memory_order_relaxed)); }

 private:
  void wakeAll();

  std::atomic<uint32_t> sleepers_;
  std::atomic<uint32_t> wakeups_;  // The futex word. Its release publishes the flag to a sleeper.
};

// Why some work cannot go on. It is valid until that work is advanced again.
struct WaitReason {
  // Changes whenever the work has got anywhere.
  uint64_t progress() const { return toWord(flag) + seen + otherProgress; }

  // Makes this reason cover `other` as well.
  void merge(const WaitReason& other) {
    const uint64_t both = progress() + other.progress();
    const bool bothParked = parked && other.parked;
    if (flag == nullptr) *this = other;
    otherProgress += both - progress();
    partial = true;
    parked = bothParked;
  }

  const Flag* flag = nullptr;  // Null if no futex is woken when the work can go on.
  uint64_t seen = 0;
  WakeupFutex* futex = nullptr;
  WaitStyle style;
  bool partial = false;  // Something other than the futex could end the wait, so sleeps are short.
  bool parked = false;   // The work's Waker will be called before it can go on.
  uint64_t otherProgress = 0;
  // RankWaits::total of the waiting rank, or null. Like the futex, it is used only with a flag.
  std::atomic<uint64_t>* timeWaited = nullptr;
};

// For a wait on another thread of this process, which may share this core.
inline constexpr WaitReason kWaitForThread{.style = {.oversubscribed = true}};

inline WaitReason parkedIf(bool parked, WaitReason reason = kWaitForThread) {
  reason.parked = parked;
  return reason;
}

// Set while a rank's short receive has yielded its core. Relaxed: it is only advice.
using YieldMark = std::atomic<bool>;

// Paces one thread's polling: it spins briefly, then yields, then sleeps, and starts over whenever
// there has been progress.
//
//   for (Waiter waiter; !poll();) if (waiter.pause(reason)) inspect();
class Waiter {
 public:
  // Waking from a sleep costs tens of microseconds, so a wait sleeps only once that hardly matters.
  static constexpr Clock::duration kYieldFor = std::chrono::milliseconds(2);
  static constexpr Clock::duration kLongestSleep = std::chrono::milliseconds(10);

  // Returns true once the wait is long enough that it should be checked for an abort, a death or
  // a timeout.
  bool pause(const WaitReason& reason) {
    if (reason.progress() != progress_) {
      progress_ = reason.progress();
      polls_ = 0;
    }
    if (polls_ < kEagerPolls && !reason.style.oversubscribed && !reason.partial) {
      ++polls_;
      relax();
      return false;
    }
    return backOff(reason);
  }

  // Polls a few times in place, if `linger` is set. Suspending work and resuming it takes longer
  // than a flag takes to cross between cores.
  static bool comesSoon(bool linger, std::predicate auto arrived) {
    return comesWithin(linger ? kPollsInPlace : 0, arrived);
  }

  // The same, for a rank that shares its core, and so for as long as yielding it would take.
  static bool comesBeforeYield(bool linger, std::predicate auto arrived) {
    return comesWithin(linger ? kSpinsPerYield : 0, arrived);
  }

  // Like pause(), but only for as long as a wait needs no checking and holds up no other work.
  // After that it returns false, without pausing.
  bool pauseBriefly(WaitStyle style) {
    if (style.throttled || polls_ == (style.oversubscribed ? kBriefYields : kEagerPolls)) {
      return false;
    }
    ++polls_;
    style.oversubscribed ? std::this_thread::yield() : relax();
    return true;
  }

  // The same, for one peer. If ranks share cores and that peer has not yielded, it is probably on
  // another core, and may answer sooner than this rank could give up its own and get it back.
  bool pauseBrieflyFor(const YieldMark& peer, YieldMark& own, WaitStyle style) {
    if (!style.oversubscribed || style.throttled) return pauseBriefly(style);
    if (spins_ < kSpinsPerYield && !peer.load(std::memory_order_relaxed)) {
      ++spins_;
      relax();
      return true;
    }
    own.store(true, std::memory_order_relaxed);
    const bool paused = pauseBriefly(style);
    own.store(false, std::memory_order_relaxed);
    return paused;
  }

 private:
  static constexpr uint32_t kPollsInPlace = 16;
  static constexpr uint32_t kSpinsPerYield = 96;  // They take about as long as a context switch.
  static constexpr uint32_t kBriefYields = 8;
  static constexpr uint32_t kEagerPolls = 256;  // Before the clock is first read.

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  static bool comesWithin(uint32_t pauses, std::predicate auto arrived) {
    for (; !arrived(); --pauses) {
      if (pauses == 0) return false;
      relax();
    }
    return true;
  }

  bool backOff(const WaitReason& reason);
  void countTime(const WaitReason& reason, Clock::time_point until);

  uint64_t progress_ = 0;
  uint32_t polls_ = 0;
  uint32_t spins_ = 0;
  Clock::time_point since_;
  Clock::time_point counted_;
  Clock::time_point nextInspection_;
};

}  // namespace hcomm::transport
