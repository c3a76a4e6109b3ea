#include "transport/sync/error_state.h"

#include "transport/network/network.h"

namespace hcomm::transport {

Health::Health(const Segment& segment, const Log& log, double timeoutSeconds)
    : segment_(segment),
      log_(log),
      outOfMemoryForPeers_(Error(hcommSystemError, "out of memory").asPeersSeeIt(segment.rank())),
      timeoutSeconds_(timeoutSeconds) {}

Error Health::stick(const Error& error) noexcept {
  try {
    return stick(error, error.asPeersSeeIt(segment_.rank()));
  } catch (const std::bad_alloc&) {
    return stick(error, outOfMemoryForPeers_);
  }
}

Error Health::stick(const Error& error, const Error& forPeers) noexcept {
  if (stickOnce(error, forPeers)) log_.write(LogLevel::kWarn, error.what());
  return *stuck_;
}

void Health::noteDroppedCall() noexcept {
  if (hasFailed()) return;
  stick(Error::literal(hcommSystemError, "out of memory: a call was issued, but could not be run"));
}

void Health::requireNotAborted() const {
  if (aborted_.load(std::memory_order_relaxed)) throw Error::aborted();
}

void Health::abort() {
  aborted_.store(true, std::memory_order_relaxed);
  stickOnce(Error::aborted(), Error::aborted().asPeersSeeIt(segment_.rank()));
}

void Health::close() {
  stickOnce(Error::literal(hcommInvalidUsage, "the communicator was destroyed"), std::nullopt);
}

bool Health::stickOnce(const Error& error, const std::optional<Error>& forPeers) {
  const std::lock_guard guard(sticking_);
  if (stuck_) return false;
  stuck_ = error;
  if (forPeers) segment_.publishFailure(*forPeers);
  failed_.store(true, std::memory_order_release);
  return true;
}

void Health::throwStuck() const { throw Error(*stuck_); }

std::optional<Error> Health::news() const {
  if (failed_.load(std::memory_order_acquire)) return stuck_;
  const uint32_t first = segment_.control().firstFailed.load(std::memory_order_acquire);
  if (first == 0) return segment_.network() != nullptr ? segment_.network()->news() : std::nullopt;
  const Fault& fault = segment_.member(static_cast<int>(first) - 1).fault;
  return Error(fault.result, fault.text.data());
}

void Health::requireNoNews() const {
  if (const auto error = news()) throw Error(*error);
}

std::optional<Error> Health::death(std::span<const int> peers) const {
  std::optional<int> dead;
  for (const int peer : peers) {
    if (!segment_.hasDied(peer)) continue;
    // One that failed before it went may have exited because of another's death.
    const bool failedFirst = segment_.hasFailed(peer);
    if (!dead || !failedFirst) dead = peer;
    if (!failedFirst) break;
  }
  if (!dead) return std::nullopt;
  return Error(hcommRemoteError,
               fmt::format("rank {} died, or exited without destroying the communicator", *dead));
}

std::optional<Error> Health::departure(std::span<const int> peers) const {
  if (auto died = death(peers)) return died;
  for (const int peer : peers) {
    if (segment_.hasLeft(peer)) {
      return Error(hcommRemoteError,
                   fmt::format("rank {} destroyed the communicator while rank {} still needed it",
                               peer, segment_.rank()));
    }
  }
  return std::nullopt;
}

std::optional<Error> Health::obstacle(std::span<const int> peers) const {
  if (checkParent_) checkParent_();
  const std::optional<Error> gone = departure(peers);
  // Read second: a rank that fails and then goes has published why, and that is the better answer.
  const std::optional<Error> published = news();
  return published ? published : gone;
}

}  // namespace hcomm::transport
