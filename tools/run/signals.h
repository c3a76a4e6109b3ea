// Handles signals as a queue of events. The launcher blocks them and takes them one by one, without
// a signal handler.
#pragma once

#include <chrono>
#include <csignal>
#include <optional>

namespace hcomm::run {

class SignalQueue {
 public:
  using Clock = std::chrono::steady_clock;

  // Starts to queue SIGCHLD and the signals that are forwarded to the ranks.
  SignalQueue();

  siginfo_t take() const;
  std::optional<siginfo_t> takeBefore(Clock::time_point deadline) const;

  // Gives the calling thread the signal mask that the launcher was started with.
  void restoreMask() const;

 private:
  sigset_t queued_{};
  sigset_t originalMask_{};
};

// The terminal sends Ctrl-C to the whole process group, and many programs take a second one to mean
// "skip the clean-up". So a relayed signal records whether the group has already received it.
void relay(const siginfo_t& signal, pid_t to);
bool wasSentToGroup(const siginfo_t& relayed);

}  // namespace hcomm::run
