// Paces a bootstrap's waits. It holds no descriptor, so a process can have hundreds of ranks.
#pragma once

#include <functional>

#include "transport/bootstrap/bootstrap.h"
#include "transport/sync/wait.h"

namespace hcomm::transport {

// Called periodically during one wait, which it can end by throwing. It may be null.
using Watch = std::function<void()>;

class BootstrapWaiter {
 public:
  explicit BootstrapWaiter(BootstrapTimeout timeout) : timeout_(std::move(timeout)) {}

  const BootstrapTimeout& timeout() const { return timeout_; }
  // When a wait that starts now times out.
  Clock::time_point deadline() const;
  void extendTimeout(Clock::duration extra) { extra_ = extra; }

  // Both return false if the deadline comes first. `attempt` may block for the given duration.
  bool retry(const std::function<bool(Clock::duration)>& attempt, Clock::time_point deadline,
             const Watch& watch);
  bool awaitEvents(int socket, short events, Clock::time_point deadline, const Watch& watch);

  void sleepFor(Clock::duration duration, const Watch& watch);

 private:
  BootstrapTimeout timeout_;
  Clock::duration extra_{};
  Clock::time_point nextCheck_ = Clock::now() + Waiter::kLongestSleep;
};

// Whether the socket has any of poll's `events`, or an error, within `limit`.
bool hasEvents(int socket, short events, Clock::duration limit = {});

}  // namespace hcomm::transport
