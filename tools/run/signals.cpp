#include "signals.h"

#include <ctime>

namespace hcomm::run {

SignalQueue::SignalQueue() {
  // Had our parent left SIGCHLD ignored, the kernel would discard the ranks' statuses.
  std::signal(SIGCHLD, SIG_DFL);

  sigemptyset(&queued_);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    sigaddset(&queued_, signal);
  }
  // Writing output must neither kill nor stop the supervisor, which is never in the foreground.
  sigset_t blocked = queued_;
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGTTOU);
  pthread_sigmask(SIG_BLOCK, &blocked, &originalMask_);
}

siginfo_t SignalQueue::take() const {
  siginfo_t signal{};
  while (sigwaitinfo(&queued_, &signal) < 0) continue;  // Interrupted by a stop and a continue.
  return signal;
}

std::optional<siginfo_t> SignalQueue::takeBefore(Clock::time_point deadline) const {
  for (auto now = Clock::now(); now < deadline; now = Clock::now()) {
    const auto nanoseconds = std::chrono::nanoseconds(deadline - now).count();
    const timespec timeout{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
    if (siginfo_t signal{}; sigtimedwait(&queued_, &signal, &timeout) > 0) return signal;
  }
  return std::nullopt;
}

void SignalQueue::restoreMask() const { pthread_sigmask(SIG_SETMASK, &originalMask_, nullptr); }

void relay(const siginfo_t& signal, pid_t to) {
  const bool fromKeyboard =
      signal.si_code == SI_KERNEL && (signal.si_signo == SIGINT || signal.si_signo == SIGQUIT);
  sigqueue(to, signal.si_signo, {.sival_int = fromKeyboard});
}

bool wasSentToGroup(const siginfo_t& relayed) {
  return relayed.si_code == SI_QUEUE && relayed.si_value.sival_int != 0;
}

}  // namespace hcomm::run
