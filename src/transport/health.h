// A communicator's first error: keeps it, tells the peers, and hears of theirs.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <span>

#include "core/error.h"
#include "core/log.h"
#include "transport/segment.h"

namespace hcomm::transport {

// Any thread may call any of it.
class Health {
 public:
  Health(const Segment& segment, const Log& log, double timeoutSeconds)
      : segment_(segment), log_(log), timeoutSeconds_(timeoutSeconds) {}

  // Throws the error that has stuck, if one has.
  void require() const {
    if (failed_.load(std::memory_order_acquire)) [[unlikely]]
      throwStuck();
  }

  // Makes `error` stick unless another already has, and returns the one that has.
  Error stick(const Error& error);
  void abort();

  // The error that has stuck here, or else the first that any peer published.
  std::optional<Error> news() const;

  // Why a wait for `peers` can never end, if it can't. The caller must then look at their flags
  // once more, because a rank may do its part and go.
  std::optional<Error> obstacle(std::span<const int> peers) const;

  double timeoutSeconds() const { return timeoutSeconds_; }
  bool hasExpired(Clock::duration waited) const {
    return timeoutSeconds_ > 0 && std::chrono::duration<double>(waited).count() >= timeoutSeconds_;
  }

 private:
  [[noreturn]] void throwStuck() const;
  bool stickOnce(const Error& error, const Error& forPeers);

  const Segment& segment_;
  const Log& log_;
  double timeoutSeconds_;
  std::mutex sticking_;
  std::optional<Error> stuck_;
  std::atomic<bool> failed_ = false;  // Its release publishes `stuck_`, which never changes again.
};

}  // namespace hcomm::transport
