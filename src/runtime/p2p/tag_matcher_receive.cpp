// The receiver's side of the protocol.
#include <algorithm>

#include "runtime/p2p/tag_matcher.h"

namespace hcomm::runtime {

TagMatcher::Attempt TagMatcher::attemptReceive(const Message& receive) {
  const std::span buffer = receive.buffer;
  if (buffer.size() > cellBytes_ || receive.peer == HCOMM_ANY_SOURCE || !unmatched_.empty() ||
      !unexpected_.empty()) {
    return Attempt::kNeedsTransfer;
  }
  Endpoint& endpoint = mailboxes_[receive.peer];
  if (!isInline(buffer.size())) endpoint.prefetchFragment(buffer.size());
  const MessageHeader* header = nullptr;
  const auto arrived = [&] { return (header = endpoint.peek()) != nullptr; };
  if (!transport::Waiter::comesSoon(endpoint.isOnAnotherCore(), arrived))
    return Attempt::kNotArrived;
  if (header->kind != kEager || header->tag != receive.tag || header->bytes != buffer.size()) {
    return Attempt::kNeedsTransfer;
  }
  if (header->firstKiB == 0) {
    copier_.copy(buffer.data(), dataOf(endpoint, *header), buffer.size());
  } else if (peers_[receive.peer].collected != 0 || !copyInPieces(endpoint, *header, buffer)) {
    return Attempt::kNeedsTransfer;
  }
  endpoint.discard();
  if (receive.source != nullptr) *receive.source = receive.peer;
  record(receive);
  return Attempt::kDone;
}

// Gives up if the sender stalls for longer than a few pieces take to copy.
bool TagMatcher::copyInPieces(const Endpoint& endpoint, const MessageHeader& header,
                              std::span<std::byte> buffer) {
  const std::byte* const data = endpoint.peekFragment();
  transport::Waiter waiter;
  uint64_t copied = 0;
  for (uint64_t staged = header.firstKiB * kKiB;; staged = endpoint.peekStagedBytes()) {
    if (staged == copied && !waiter.pauseBriefly({})) return false;
    copier_.copy(&buffer[copied], data + copied, staged - copied);
    copied = staged;
    if (copied == buffer.size()) return true;
  }
}

// `data` is as much as is staged of what comes with the header.
void TagMatcher::accept(Transfer& receive, int sender, const MessageHeader& header, Bytes data) {
  const std::span buffer = receive.message.buffer;
  if (header.bytes != buffer.size()) {
    fail(hcommInvalidUsage,
         "a send and its receive disagree: rank {} sends {} bytes with tag {} to rank {}, which "
         "expects {}; {}",
         sender, header.bytes, header.tag, devComm_.segment->rank(), buffer.size(),
         devComm_.segment->recentCalls(sender));
  }
  const bool eager = header.kind == kEager;
  receive.message.peer = sender;
  receive.rts = numberOf(header);
  receive.route.algorithm =
      eager ? eagerAlgorithm(header.bytes) : static_cast<Algorithm>(header.words[kAlgorithm]);
  if (!eager && receive.route.algorithm != Algorithm::kOneShot) {
    receive.incoming.header = header;
    receive.state = State::kReading;
    return;
  }
  receive.state = eager ? State::kCollecting : State::kMustSendCts;
  if (data.size() < buffer.size())
    insert(inProgress_, receive, keyInProgress(false, sender, receive.rts));
  // First, so that the sender stages the next fragment during this one's copy.
  if (!eager) reply(receive);
  collect(receive, data);
}

void TagMatcher::collect(Transfer& receive, Bytes data) {
  const std::span buffer = receive.message.buffer;
  copier_.copy(buffer.data() + receive.moved, data.data(), data.size(), streams(receive));
  receive.moved += data.size();
  if (receive.moved == buffer.size()) finish(receive);
}

void TagMatcher::read(Transfer& receive) {
  const auto rest = receive.message.buffer.subspan(receive.moved);
  const uint64_t bytes = std::min(rest.size(), Copier::kPieceBytes);
  if (!readPiece(receive, rest.first(bytes))) {
    receive.moved = 0;
    receive.route.algorithm = Algorithm::kOneShot;
    receive.state = State::kMustSendCts;
    return insert(inProgress_, receive, keyInProgress(false, receive.message.peer, receive.rts));
  }
  receive.moved += bytes;
  if (bytes < rest.size()) return;
  // A failed send publishes its error before its user regains the buffer, so check after reading.
  std::atomic_thread_fence(std::memory_order_acquire);
  devComm_.errorState.requireNoKnownError();
  receive.state = State::kMustSendFin;
}

// Returns false if the operating system refuses, or this rank has deregistered the window.
bool TagMatcher::readPiece(const Transfer& receive, std::span<std::byte> piece) {
  const MessageHeader& rts = receive.incoming.header;
  const int sender = receive.message.peer;
  const uint64_t address = rts.words[kAddress] + receive.moved;
  if (sender == devComm_.segment->rank()) {
    copier_.copy(piece.data(), toPointer<const std::byte>(address), piece.size(), streams(receive));
    return true;
  }
  if (receive.route.algorithm == Algorithm::kSingleCopy) {
    return copier_.pull(piece.data(), sender, address, piece.size());
  }
  const auto located = devComm_.windows.tryLocate(rts.words[kWindowOffset]);
  if (!located) return false;
  copier_.copy(piece.data(), located->address + receive.moved, piece.size(), streams(receive));
  return true;
}

Outcome TagMatcher::reply(Transfer& receive) {
  Endpoint& endpoint = mailboxes_[receive.message.peer];
  MessageHeader* header = endpoint.draft();
  if (header == nullptr) return {.waitReason = endpoint.waitReasonForRoom()};
  const bool fin = receive.state == State::kMustSendFin;
  *header = {.kind = fin ? kFin : kCts,
             .words = {receive.rts, static_cast<uint64_t>(receive.route.algorithm)}};
  endpoint.post();
  receive.state = fin ? State::kFinished : State::kCollecting;
  return {};
}

}  // namespace hcomm::runtime
