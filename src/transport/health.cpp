#include "transport/health.h"

#include <string_view>

#include "transport/network/network.h"

namespace hcomm::transport {
namespace {

Error abortedHere() { return {hcommInvalidUsage, "the communicator was aborted"}; }

}  // namespace

Error Health::stick(const Error& error) {
  return stick(error, error.asPeersSeeIt(segment_.rank()));
}

Error Health::stick(const Error& error, const Error& forPeers) {
  if (stickOnce(error, forPeers)) log_.write(LogLevel::kWarn, error.what());
  return *stuck_;
}

void Health::requireNotAborted() const {
  if (aborted_.load(std::memory_order_relaxed)) throw abortedHere();
}

void Health::abort() {
  aborted_.store(true, std::memory_order_relaxed);
  stickOnce(abortedHere(), Error{hcommRemoteError,
                                 fmt::format("rank {} aborted the communicator", segment_.rank())});
}

void Health::close() {
  stickOnce({hcommInvalidUsage, "the communicator was destroyed"}, std::nullopt);
}

bool Health::stickOnce(const Error& error, const std::optional<Error>& forPeers) {
  const std::lock_guard guard(sticking_);
  if (stuck_) return false;
  stuck_ = error;
  if (forPeers) {
    // The text goes into this rank's own slot first, so that dying halfway publishes nothing.
    Member& self = segment_.member(segment_.rank());
    self.fault.result = forPeers->result();
    std::string_view(forPeers->what()).copy(self.fault.text.data(), self.fault.text.size() - 1);
    uint32_t nobody = 0;
    segment_.control().firstFailed.compare_exchange_strong(nobody, segment_.rank() + 1);
    self.failed.store(true, std::memory_order_release);
    // Fenced, so that a peer that sees the user change a failed call's buffer also sees the
    // failure.
    self.bell.ring({.fenced = true});
    if (Network* network = segment_.network()) network->tellOfFailure(*forPeers);
  }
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

std::optional<Error> Health::departure(std::span<const int> peers) const {
  for (const int peer : peers) {
    if (segment_.hasDied(peer)) {
      return Error(
          hcommRemoteError,
          fmt::format("rank {} died, or exited without destroying the communicator", peer));
    }
    if (segment_.hasLeft(peer)) {
      return Error(hcommRemoteError,
                   fmt::format("rank {} destroyed the communicator while rank {} still needed it",
                               peer, segment_.rank()));
    }
  }
  return std::nullopt;
}

std::optional<Error> Health::obstacle(std::span<const int> peers) const {
  const std::optional<Error> gone = departure(peers);
  // Read second: a rank that fails and then goes has published why, and that is the better answer.
  const std::optional<Error> published = news();
  return published ? published : gone;
}

}  // namespace hcomm::transport
