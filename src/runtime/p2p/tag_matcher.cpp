#include "runtime/p2p/tag_matcher.h"

#include <algorithm>
#include <utility>

#include "ops/selection.h"

namespace hcomm::runtime {
namespace {

using State = TagMatcher::Transfer::State;
using transport::MessageHeader;

enum Kind : uint32_t { kEager, kRts, kCts, kFin, kFragment };

// Indices into a header's words. Every header but an eager one starts with the RTS's number. An RTS
// then says where the sender's buffer lies, and a CTS or FIN says which algorithm moves the data.
enum Word : uint8_t { kNumber, kAddress, kWindowOffset, kHasWindowOffset, kAlgorithm = kAddress };

bool isInline(uint64_t bytes) { return bytes <= sizeof(MessageHeader::words); }

bool wants(const Message& receive, int sender, const MessageHeader& header) {
  return receive.tag == header.tag && (receive.peer == sender || receive.peer == HCOMM_ANY_SOURCE);
}

void finish(TagMatcher::Transfer& transfer) {
  transfer.unlink();
  transfer.state = State::kFinished;
}

}  // namespace

TagMatcher::TagMatcher(device::DeviceComm& devComm, transport::Mailboxes& mailboxes, Copier& copier,
                       ops::Tuning tuning, std::optional<Algorithm> forced)
    : devComm_(devComm),
      mailboxes_(mailboxes),
      copier_(copier),
      tuning_(std::move(tuning)),
      forced_(forced),
      unposted_(devComm.segment->ranks()) {}

void TagMatcher::enqueue(Transfer& transfer) {
  if (transfer.message.sending) {
    transfer.state = State::kUnposted;
    return unposted_[transfer.message.peer].push_back(transfer);
  }
  const auto waiting = std::ranges::find_if(unexpected_, [&](const UnexpectedMessage& incoming) {
    return wants(transfer.message, incoming.sender, incoming.header);
  });
  if (waiting == unexpected_.end()) {
    transfer.state = State::kUnmatched;
    return unmatched_.push_back(transfer);
  }
  transfer.incoming = std::move(*waiting);
  unexpected_.erase(waiting);
  transfer.state = State::kMatched;
}

Outcome TagMatcher::step(Transfer& transfer) {
  const int peer = transfer.message.peer;
  if (!std::exchange(transfer.started, true)) {
    const transport::Segment& segment = *devComm_.segment;
    segment.rankState(segment.rank())
        .recorder.noteMessage(transfer.message.sending, peer, transfer.message.buffer.size());
  }
  Outcome outcome;
  switch (transfer.state) {
    case State::kUnposted: outcome = post(transfer); break;
    case State::kStreaming: outcome = stream(transfer); break;
    case State::kSentRts:
    case State::kUnmatched:
    case State::kCollecting: outcome = peer == HCOMM_ANY_SOURCE ? pollAll() : pollPeer(peer); break;
    case State::kMatched: accept(transfer); break;
    case State::kReading: read(transfer); break;
    case State::kMustSendCts:
    case State::kMustSendFin: outcome = reply(transfer); break;
    case State::kFinished: break;
  }
  outcome.finished = transfer.state == State::kFinished;
  if (outcome.finished && transfer.message.source != nullptr) {
    *transfer.message.source = transfer.message.peer;
  }
  return outcome;
}

// ---- Sending ----

Outcome TagMatcher::post(Transfer& send) {
  const auto buffer = send.message.buffer;
  const int peer = send.message.peer;
  const auto sameTag = [&](const Transfer& other) { return other.message.tag == send.message.tag; };
  if (&*std::ranges::find_if(unposted_[peer], sameTag) != &send) {
    return {.waitReason = transport::kWaitForThread};
  }
  MessageHeader* header = mailboxes_.draft(peer);
  if (header == nullptr) return {.waitReason = mailboxes_.waitReasonForRoom(peer)};

  // The receiver is polling the header's cache line, so that is written last and all at once.
  const bool eager = buffer.size() <= mailboxes_.fragmentBytes();
  if (isInline(buffer.size())) {
    send.algorithm = Algorithm::kInline;
    copier_.copy(reinterpret_cast<std::byte*>(header->words.data()), buffer.data(), buffer.size());
    finish(send);
  } else if (eager) {
    copier_.copy(mailboxes_.draftFragment(peer), buffer.data(), buffer.size());
    finish(send);
  } else {
    const auto offset = devComm_.windows.windowOffsetOf(buffer);
    send.rts = ++rtsCount_;
    header->words = {send.rts, toWord(buffer.data()), offset.value_or(0), offset.has_value()};
    send.state = State::kSentRts;
    send.unlink();
    inProgress_.push_back(send);
  }
  header->kind = eager ? kEager : kRts;
  header->tag = send.message.tag;
  header->bytes = buffer.size();
  mailboxes_.post(peer);
  return {};
}

Outcome TagMatcher::stream(Transfer& send) {
  const int peer = send.message.peer;
  MessageHeader* header = mailboxes_.draft(peer);
  if (header == nullptr) return {.waitReason = mailboxes_.waitReasonForRoom(peer)};
  const auto rest = send.message.buffer.subspan(send.moved);
  const uint64_t bytes = std::min(rest.size(), mailboxes_.fragmentBytes());
  copier_.copy(mailboxes_.draftFragment(peer), rest.data(), bytes);
  *header = {kFragment, 0, bytes, {send.rts}};
  mailboxes_.post(peer);
  send.moved += bytes;
  if (bytes == rest.size()) finish(send);
  return {};
}

// ---- Receiving ----

void TagMatcher::accept(Transfer& receive) {
  const UnexpectedMessage& incoming = receive.incoming;
  const MessageHeader& header = incoming.header;
  confirmMatch(receive, incoming.sender, header);
  if (header.kind == kEager) {
    copier_.copy(receive.message.buffer.data(), incoming.data.data(), header.bytes);
    return finish(receive);
  }
  receive.rts = header.words[kNumber];
  receive.algorithm = choose(incoming);
  receive.state = receive.algorithm == Algorithm::kOneShot ? State::kMustSendCts : State::kReading;
}

Algorithm TagMatcher::choose(const UnexpectedMessage& rts) const {
  if (rts.sender == devComm_.segment->rank()) return Algorithm::kDirect;
  return ops::chooseForMessage(rts.header.bytes, rts.header.words[kHasWindowOffset] != 0, tuning_,
                               forced_);
}

void TagMatcher::read(Transfer& receive) {
  const auto rest = receive.message.buffer.subspan(receive.moved);
  const uint64_t bytes = std::min(rest.size(), Copier::kPieceBytes);
  if (!readPiece(receive, rest.first(bytes))) {
    receive.moved = 0;
    receive.algorithm = Algorithm::kOneShot;
    receive.state = State::kMustSendCts;
    return;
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
  if (receive.algorithm == Algorithm::kSingleCopy) {
    return copier_.pull(piece.data(), sender, address, piece.size());
  }
  const auto located = devComm_.windows.tryLocate(rts.words[kWindowOffset]);
  if (!located) return false;
  copier_.copy(piece.data(), located->address + receive.moved, piece.size(), streams(receive));
  return true;
}

Outcome TagMatcher::reply(Transfer& receive) {
  const int peer = receive.message.peer;
  MessageHeader* header = mailboxes_.draft(peer);
  if (header == nullptr) return {.waitReason = mailboxes_.waitReasonForRoom(peer)};
  const bool fin = receive.state == State::kMustSendFin;
  *header = {fin ? kFin : kCts, 0, 0, {receive.rts, static_cast<uint64_t>(receive.algorithm)}};
  mailboxes_.post(peer);
  receive.state = fin ? State::kFinished : State::kCollecting;
  if (!fin) inProgress_.push_back(receive);
  return {};
}

void TagMatcher::confirmMatch(Transfer& receive, int sender, const MessageHeader& header) const {
  receive.message.peer = sender;
  if (header.bytes != receive.message.buffer.size()) {
    fail(hcommInvalidUsage,
         "a send and its receive disagree: rank {} sends {} bytes with tag {} to rank {}, which "
         "expects {}; {}",
         sender, header.bytes, header.tag, devComm_.segment->rank(), receive.message.buffer.size(),
         devComm_.segment->recentCalls(sender));
  }
  if (isInline(header.bytes)) receive.algorithm = Algorithm::kInline;
}

// ---- Incoming headers, which may be for any transfer ----

Outcome TagMatcher::pollPeer(int peer) {
  const MessageHeader* header = mailboxes_.peek(peer);
  if (header == nullptr) return {.waitReason = mailboxes_.waitReasonForHeader(peer)};
  handle(peer, *header);
  mailboxes_.discard(peer);
  ++handled_;
  return {};
}

// Polls the ranks round-robin, so that none is starved.
Outcome TagMatcher::pollAll() {
  const int ranks = devComm_.segment->ranks();
  for (int tried = 0; tried < ranks; ++tried) {
    lastPolled_ = (lastPolled_ + 1) % ranks;
    if (!pollPeer(lastPolled_).waitReason) return {};
  }
  return {.waitReason = transport::WaitReason{.style = devComm_.segment->agreedConfig().style,
                                              .otherProgress = handled_}};
}

void TagMatcher::handle(int sender, const MessageHeader& header) {
  if (header.kind == kEager || header.kind == kRts) return handleIncoming(sender, header);
  Transfer& transfer = inProgress(header.kind != kFragment, sender, header.words[kNumber]);
  if (header.kind == kFragment) {
    const auto buffer = transfer.message.buffer;
    copier_.copy(&buffer[transfer.moved], mailboxes_.peekFragment(sender), header.bytes,
                 streams(transfer));
    transfer.moved += header.bytes;
    if (transfer.moved == buffer.size()) finish(transfer);
    return;
  }
  transfer.algorithm = static_cast<Algorithm>(header.words[kAlgorithm]);
  transfer.state = State::kStreaming;
  if (header.kind == kFin) finish(transfer);
}

void TagMatcher::handleIncoming(int sender, const MessageHeader& header) {
  const std::byte* data = isInline(header.bytes)
                              ? reinterpret_cast<const std::byte*>(header.words.data())
                              : mailboxes_.peekFragment(sender);
  const auto receive = std::ranges::find_if(unmatched_, [&](const Transfer& candidate) {
    return wants(candidate.message, sender, header);
  });
  const bool matched = receive != unmatched_.end();
  if (matched && receive->started && header.kind == kEager) {
    confirmMatch(*receive, sender, header);
    copier_.copy(receive->message.buffer.data(), data, header.bytes);
    return finish(*receive);
  }

  UnexpectedMessage incoming{sender, header};
  if (header.kind == kEager) incoming.data.assign(data, data + header.bytes);
  if (!matched) return unexpected_.push_back(std::move(incoming));
  receive->incoming = std::move(incoming);
  receive->state = State::kMatched;
  receive->unlink();
}

TagMatcher::Transfer& TagMatcher::inProgress(bool sending, int peer, uint64_t rts) {
  for (Transfer& transfer : inProgress_) {
    const Message& message = transfer.message;
    if (message.sending == sending && message.peer == peer && transfer.rts == rts) return transfer;
  }
  fail(hcommInternalError, "rank {} sent a header for a message that is not in progress", peer);
}

}  // namespace hcomm::runtime
