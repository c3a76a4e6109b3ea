// A communicator's first error: keeps it, tells the peers, and hears of theirs.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <span>

#include "core/error.h"
#include "core/log.h"
#include "transport/shm/segment.h"

namespace hcomm::transport {

// Any thread may call any of it.
class ErrorState {
 public:
  ErrorState(const Segment& segment, const Log& log, double timeoutSeconds);

  bool hasFailed() const { return failed_.load(std::memory_order_acquire); }

  // Throws the error that has stuck, if one has.
  void require() const {
    if (hasFailed()) [[unlikely]] {
      throwError();
    }
  }

  // For a wait that an earlier error should not end.
  void requireNotAborted() const;

  // Makes `error` stick unless another already has, and returns the one that has. These work even
  // when memory has run out.
  Error setError(const Error& error) noexcept;
  Error setError(const Error& error, const Error& forPeers) noexcept;
  // For a call that took its place in an order, and is destroyed without having run. Later calls
  // and the peers would wait for it for ever.
  void noteDroppedCall() noexcept;
  void abort();
  // Once this rank is leaving: refuses whatever comes late, and tells nobody.
  void close();

  // The error that has stuck here, or else the first that any peer published.
  std::optional<Error> knownError() const;
  void requireNoKnownError() const;

  // Why a wait for `peers` can never end, if it can't. The caller must then look at their flags
  // once more, because a rank may do its part and go.
  std::optional<Error> waitError(std::span<const int> peers) const;

  // The same without the published failures. A rank that has died comes before one that has left,
  // which may have left because of that death.
  std::optional<Error> departure(std::span<const int> peers) const;
  std::optional<Error> death(std::span<const int> peers) const;

  // For a new communicator, before other threads know of it: its waits also end if `check` throws.
  void setParentCheck(std::function<void()> check) { checkParent_ = std::move(check); }

  double timeoutSeconds() const { return timeoutSeconds_.load(std::memory_order_relaxed); }
  void setTimeout(double seconds) { timeoutSeconds_.store(seconds, std::memory_order_relaxed); }

 private:
  [[noreturn]] void throwError() const;
  bool setOnce(const Error& error, const std::optional<Error>& forPeers);

  const Segment& segment_;
  const Log& log_;
  const Error outOfMemoryForPeers_;     // Made in advance.
  std::atomic<double> timeoutSeconds_;  // Relaxed: it publishes nothing.
  std::function<void()> checkParent_;
  std::mutex mutex_;
  std::optional<Error> error_;
  std::atomic<bool> aborted_ = false;  // Relaxed: it publishes nothing.
  std::atomic<bool> failed_ = false;   // Its release publishes `error_`, which never changes again.
};

}  // namespace hcomm::transport
