#include "runtime/p2p/tag_matcher.h"

#include <algorithm>
#include <utility>

#include "ops/selection.h"

namespace hcomm::runtime {
namespace {

using State = TagMatcher::Transfer::State;
using transport::Endpoint;
using transport::MessageHeader;

enum Kind : uint8_t { kEager, kRts, kCts, kFin, kFragment };

// Indices into a header's words. Every header but an eager one starts with the RTS's number and the
// algorithm that moves the data. An RTS then says where the sender's buffer lies, and how much of
// it comes with the RTS.
enum Word : uint8_t { kNumber, kAlgorithm, kAddress, kWindowOffset, kStagedBytes };

// A long message leaves some slots to the other messages, and so some cells in the sender's pool.
constexpr uint64_t kSlotsLeftByFragments = 2;

TagMatcher::Key keyInProgress(bool sending, int peer, uint64_t rts) {
  return {2 * peer + (sending ? 1 : 0), rts};
}

// The data that comes with an eager message or an RTS.
uint64_t bytesWith(const MessageHeader& header) {
  return header.kind == kEager ? header.bytes : header.words[kStagedBytes];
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
      recorder_(devComm.segment->rankState(devComm.segment->rank()).recorder),
      oneWayBytes_(std::min(mailboxes.cellBytes(), kMostOneWayBytes)),
      tuning_(std::move(tuning)),
      forced_(forced),
      peers_(devComm.segment->ranks()) {}

inline void TagMatcher::insert(Transfers& transfers, Transfer& transfer, Key key) {
  transfer.unlink();
  transfer.key = key;
  transfers.insert(transfer);
}

inline TagMatcher::Transfer* TagMatcher::firstIn(Transfers& transfers, Key key) {
  const auto found = transfers.lower_bound(key);
  return found != transfers.end() && found->key == key ? &*found : nullptr;
}

inline const std::byte* TagMatcher::dataOf(const Endpoint& endpoint, const MessageHeader& header) {
  return header.cell == transport::kNoCell ? reinterpret_cast<const std::byte*>(header.words.data())
                                           : endpoint.peekFragment();
}

inline void TagMatcher::record(const Message& message) const {
  recorder_.noteMessage(message.sending, message.peer, message.buffer.size());
}

TagMatcher::Attempt TagMatcher::attempt(const Message& message) {
  if (!isShort(message) || message.peer == HCOMM_ANY_SOURCE) return Attempt::kNeedsTransfer;
  Endpoint& endpoint = mailboxes_[message.peer];
  if (message.sending) {
    MessageHeader* header = peers_[message.peer].unposted.empty() ? endpoint.draft() : nullptr;
    if (header == nullptr) return Attempt::kNeedsTransfer;
    postEager(endpoint, *header, message);
  } else {
    if (!unmatched_.empty() || !unexpected_.empty()) return Attempt::kNeedsTransfer;
    const MessageHeader* header = endpoint.peek();
    if (header == nullptr) return Attempt::kNotArrived;
    if (header->kind != kEager || header->tag != message.tag ||
        header->bytes != message.buffer.size()) {
      return Attempt::kNeedsTransfer;
    }
    copier_.copy(message.buffer.data(), dataOf(endpoint, *header), message.buffer.size());
    endpoint.discard();
    if (message.source != nullptr) *message.source = message.peer;
  }
  record(message);
  return Attempt::kDone;
}

void TagMatcher::enqueue(Transfer& transfer) {
  const Message& message = transfer.message;
  if (message.sending) {
    transfer.state = State::kUnposted;
    return insert(peers_[message.peer].unposted, transfer, {message.tag, 0});
  }
  const auto arrived = findUnexpected(message);
  if (arrived == unexpected_.end()) {
    transfer.state = State::kUnmatched;
    transfer.serial = ++serial_;
    return insert(unmatched_, transfer, {message.tag, message.peer});
  }
  transfer.incoming = std::move(arrived->second);
  unexpected_.erase(arrived);
  transfer.state = State::kMatched;
}

// The earliest that the receive can take: the first of its sender's, or of any sender's.
TagMatcher::UnexpectedMessages::iterator TagMatcher::findUnexpected(const Message& receive) {
  const Key last{receive.tag, receive.peer == HCOMM_ANY_SOURCE ? HCOMM_MAX_RANKS : receive.peer};
  auto earliest = unexpected_.end();
  for (auto first = unexpected_.lower_bound({receive.tag, receive.peer});
       first != unexpected_.end() && first->first <= last;
       first = unexpected_.upper_bound(first->first)) {
    if (earliest == unexpected_.end() || first->second.serial < earliest->second.serial) {
      earliest = first;
    }
  }
  return earliest;
}

TagMatcher::Transfer* TagMatcher::findReceive(int sender, int tag) {
  Transfer* const named = firstIn(unmatched_, {tag, sender});
  Transfer* const any = firstIn(unmatched_, {tag, HCOMM_ANY_SOURCE});
  return named == nullptr || (any != nullptr && any->serial < named->serial) ? any : named;
}

device::WaitQueue& TagMatcher::waitQueueOf(const Transfer& transfer) {
  const Message& message = transfer.message;
  if (message.peer == HCOMM_ANY_SOURCE) return forAnyHeader_[message.ignoresDeaths ? 1 : 0];
  Peer& peer = peers_[message.peer];
  switch (transfer.state) {
    case State::kUnposted: return isNextToPost(transfer) ? peer.forRoom : peer.forEarlierSend;
    case State::kStreaming: return peer.forRoomToStream;
    case State::kMustSendCts:
    case State::kMustSendFin: return peer.forRoom;
    default: return peer.forHeader;
  }
}

Outcome TagMatcher::step(Transfer& transfer, device::Waker* waker) {
  const int peer = transfer.message.peer;
  if (!std::exchange(transfer.started, true)) record(transfer.message);
  Outcome outcome;
  switch (transfer.state) {
    case State::kUnposted: outcome = post(transfer); break;
    case State::kStreaming: outcome = stream(transfer); break;
    case State::kSentRts:
    case State::kUnmatched:
    case State::kCollecting: outcome = peer == HCOMM_ANY_SOURCE ? pollAll() : pollPeer(peer); break;
    case State::kMatched: {
      const UnexpectedMessage& incoming = transfer.incoming;
      accept(transfer, incoming.sender, incoming.header, incoming.data.data());
      break;
    }
    case State::kReading: read(transfer); break;
    case State::kMustSendCts:
    case State::kMustSendFin: outcome = reply(transfer); break;
    case State::kFinished: break;
  }
  if (outcome.waitReason && (waker != nullptr || transfer.waiting.isQueued())) {
    outcome.waitReason->parked = waitQueueOf(transfer).join(transfer.waiting, waker);
  }
  outcome.finished = transfer.state == State::kFinished;
  if (outcome.finished) transfer.waiting.leave();
  if (outcome.finished && transfer.message.source != nullptr) {
    *transfer.message.source = transfer.message.peer;
  }
  return outcome;
}

// ---- Sending ----

inline bool TagMatcher::isNextToPost(const Transfer& send) {
  return firstIn(peers_[send.message.peer].unposted, send.key) == &send;
}

Outcome TagMatcher::post(Transfer& send) {
  const int peer = send.message.peer;
  if (!isNextToPost(send)) return {.waitReason = transport::kWaitForThread};
  Endpoint& endpoint = mailboxes_[peer];
  MessageHeader* header = endpoint.draft();
  if (header == nullptr) return {.waitReason = endpoint.waitReasonForRoom()};
  chooseHowToMove(send, endpoint);
  const bool staged = send.algorithm == Algorithm::kInline || send.algorithm == Algorithm::kOneShot;
  if (staged && send.fragmentBytes >= send.message.buffer.size()) {
    postEager(endpoint, *header, send.message);
    finish(send);
  } else {
    postRts(endpoint, *header, send);
  }
  if (Transfer* next = firstIn(peers_[peer].unposted, {send.message.tag, 0}))
    next->waiting.release();
  return {};
}

void TagMatcher::chooseHowToMove(Transfer& send, Endpoint& endpoint) {
  const Bytes buffer = send.message.buffer;
  if (isShort(send.message)) {
    send.algorithm = eagerAlgorithm(buffer.size());
    send.fragmentBytes = buffer.size();
    return;
  }
  // It is looked up once, because another thread may be deregistering the window.
  const std::optional<uint64_t> offset = devComm_.windows.windowOffsetOf(buffer);
  send.windowOffset = offset.value_or(0);
  const bool alsoReceives = !unmatched_.empty();
  send.algorithm = send.message.peer == devComm_.segment->rank()
                       ? Algorithm::kDirect
                       : ops::chooseForMessage({.bytes = buffer.size(),
                                                .inWindow = offset.has_value(),
                                                .farApart = endpoint.distance().isFar(),
                                                .senderAlsoReceives = alsoReceives},
                                               tuning_, forced_);
  // Equal fragments, so that all of a traded cell that is written has just been read.
  const uint64_t count =
      ceilDiv(buffer.size(), alsoReceives ? mailboxes_.cellBytes() : oneWayBytes_);
  send.fragmentBytes = roundUp(ceilDiv(buffer.size(), count), kCacheLine);
}

// The receiver is polling the header's cache line, so that is written last and all at once.
[[gnu::always_inline]] inline void TagMatcher::postEager(Endpoint& endpoint, MessageHeader& header,
                                                         const Message& message) {
  const Bytes buffer = message.buffer;
  if (isInline(buffer.size())) {
    copier_.copy(reinterpret_cast<std::byte*>(header.words.data()), buffer.data(), buffer.size());
  } else {
    stage(endpoint, buffer);
  }
  header.kind = kEager;
  header.tag = message.tag;
  header.bytes = buffer.size();
  endpoint.post();
}

void TagMatcher::postRts(Endpoint& endpoint, MessageHeader& header, Transfer& send) {
  const Bytes buffer = send.message.buffer;
  if (send.algorithm == Algorithm::kOneShot) {
    stage(endpoint, buffer.first(send.fragmentBytes));
    send.moved = send.fragmentBytes;
  } else {
    endpoint.addTraffic(buffer.size());
  }
  send.rts = ++rtsCount_;
  header = {.kind = kRts,
            .tag = send.message.tag,
            .bytes = buffer.size(),
            .words = {send.rts, static_cast<uint64_t>(send.algorithm), toWord(buffer.data()),
                      send.windowOffset, send.moved}};
  endpoint.post();
  send.state = State::kSentRts;
  insert(inProgress_, send, keyInProgress(true, send.message.peer, send.rts));
}

Outcome TagMatcher::stream(Transfer& send) {
  Endpoint& endpoint = mailboxes_[send.message.peer];
  MessageHeader* header = endpoint.draft(kSlotsLeftByFragments);
  if (header == nullptr) return {.waitReason = endpoint.waitReasonForRoom()};
  const Bytes rest = send.message.buffer.subspan(send.moved);
  const uint64_t bytes = std::min(rest.size(), send.fragmentBytes);
  stage(endpoint, rest.first(bytes));
  *header = {.kind = kFragment, .bytes = bytes, .words = {send.rts}};
  endpoint.post();
  send.moved += bytes;
  if (bytes == rest.size()) finish(send);
  return {};
}

inline void TagMatcher::stage(Endpoint& endpoint, Bytes fragment) {
  if (devComm_.linkChecker.enforced()) [[unlikely]] {  // It cannot tell from a cell's address.
    devComm_.linkChecker.countAccess(endpoint.peer(), fragment.size());
  }
  const Endpoint::Draft draft = endpoint.draftFragment(fragment.size());
  copier_.copy(draft.start, fragment.data(), fragment.size(),
               draft.isInFarCache && fragment.size() >= tuning_.streamedStagingFrom);
}

// ---- Receiving ----

void TagMatcher::accept(Transfer& receive, int sender, const MessageHeader& header,
                        const std::byte* data) {
  const std::span buffer = receive.message.buffer;
  if (header.bytes != buffer.size()) {
    fail(hcommInvalidUsage,
         "a send and its receive disagree: rank {} sends {} bytes with tag {} to rank {}, which "
         "expects {}; {}",
         sender, header.bytes, header.tag, devComm_.segment->rank(), buffer.size(),
         devComm_.segment->recentCalls(sender));
  }
  receive.message.peer = sender;
  if (header.kind == kEager) {
    receive.algorithm = eagerAlgorithm(header.bytes);
    copier_.copy(buffer.data(), data, header.bytes);
    return finish(receive);
  }
  receive.rts = header.words[kNumber];
  receive.algorithm = static_cast<Algorithm>(header.words[kAlgorithm]);
  if (receive.algorithm != Algorithm::kOneShot) {
    receive.incoming.header = header;
    receive.state = State::kReading;
    return;
  }
  receive.state = State::kMustSendCts;
  reply(receive);  // First, so that the sender stages the next fragment during this one's copy.
  collect(receive, {data, bytesWith(header)});
}

void TagMatcher::collect(Transfer& receive, Bytes fragment) {
  const std::span buffer = receive.message.buffer;
  copier_.copy(&buffer[receive.moved], fragment.data(), fragment.size(), streams(receive));
  receive.moved += fragment.size();
  if (receive.moved == buffer.size()) finish(receive);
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
  Endpoint& endpoint = mailboxes_[receive.message.peer];
  MessageHeader* header = endpoint.draft();
  if (header == nullptr) return {.waitReason = endpoint.waitReasonForRoom()};
  const bool fin = receive.state == State::kMustSendFin;
  *header = {.kind = fin ? kFin : kCts,
             .words = {receive.rts, static_cast<uint64_t>(receive.algorithm)}};
  endpoint.post();
  receive.state = fin ? State::kFinished : State::kCollecting;
  if (!fin) insert(inProgress_, receive, keyInProgress(false, receive.message.peer, receive.rts));
  return {};
}

// ---- Incoming headers, which may be for any transfer ----

Outcome TagMatcher::pollPeer(int peer) {
  Endpoint& endpoint = mailboxes_[peer];
  const MessageHeader* header = endpoint.peek();
  if (header == nullptr) return {.waitReason = endpoint.waitReasonForHeader()};
  handle(peer, *header);
  endpoint.discard();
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
  Transfer* const transfer =
      firstIn(inProgress_, keyInProgress(header.kind != kFragment, sender, header.words[kNumber]));
  if (transfer == nullptr) {
    fail(hcommInternalError, "rank {} sent a header for a message that is not in progress", sender);
  }
  if (header.kind == kFragment) {
    collect(*transfer, {mailboxes_[sender].peekFragment(), header.bytes});
  } else {
    transfer->algorithm = static_cast<Algorithm>(header.words[kAlgorithm]);
    transfer->state = State::kStreaming;
    if (header.kind == kFin) finish(*transfer);
  }
  if (transfer->state != State::kCollecting) transfer->waiting.release();
}

void TagMatcher::handleIncoming(int sender, const MessageHeader& header) {
  const std::byte* data = dataOf(mailboxes_[sender], header);
  Transfer* const receive = findReceive(sender, header.tag);
  if (receive != nullptr && receive->started) {
    receive->unlink();
    receive->waiting.release();
    return accept(*receive, sender, header, data);
  }

  UnexpectedMessage incoming{sender, ++serial_, header};
  incoming.data.assign(data, data + bytesWith(header));
  if (receive == nullptr) {
    unexpected_.emplace(Key{header.tag, sender}, std::move(incoming));
    return;
  }
  receive->incoming = std::move(incoming);
  receive->state = State::kMatched;
  receive->unlink();
}

}  // namespace hcomm::runtime
