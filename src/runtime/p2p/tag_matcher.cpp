#include "runtime/p2p/tag_matcher.h"

#include <utility>

namespace hcomm::runtime {

TagMatcher::TagMatcher(device::DeviceComm& devComm, transport::Mailboxes& mailboxes, Copier& copier,
                       ops::Tuning tuning, std::optional<Algorithm> forced)
    : devComm_(devComm),
      mailboxes_(mailboxes),
      copier_(copier),
      recorder_(devComm.segment->rankState(devComm.segment->rank()).recorder),
      cellBytes_(mailboxes.cellBytes()),
      tuning_(std::move(tuning)),
      forced_(forced),
      peers_(devComm.segment->ranks()) {}

void TagMatcher::insert(Transfers& transfers, Transfer& transfer, Key key) {
  transfer.unlink();
  transfer.key = key;
  transfers.insert(transfer);
}

TagMatcher::Transfer* TagMatcher::firstIn(Transfers& transfers, Key key) {
  const auto found = transfers.lower_bound(key);
  return found != transfers.end() && found->key == key ? &*found : nullptr;
}

TagMatcher::Transfer* TagMatcher::firstInProgress(bool sending, int peer) {
  const Key first = keyInProgress(sending, peer, 0);
  const auto found = inProgress_.lower_bound(first);
  return found != inProgress_.end() && found->key.first == first.first ? &*found : nullptr;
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
      accept(transfer, incoming.sender, incoming.header, incoming.data);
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

// ---- Incoming headers, which may be for any transfer ----

Outcome TagMatcher::pollPeer(int peer) {
  Endpoint& endpoint = mailboxes_[peer];
  const MessageHeader* header = endpoint.peek();
  if (header == nullptr) return {.waitReason = endpoint.waitReasonForHeader()};
  if (collectAndRefill(endpoint, *header)) return {};
  uint64_t& collected = peers_[peer].collected;
  const uint64_t staged = header->firstKiB == 0 ? bytesWith(*header) : endpoint.peekStagedBytes();
  const bool whole = staged == bytesWith(*header);
  const bool isNew = collected == 0 && (header->kind == kEager || header->kind == kRts);
  if (!whole && (staged == collected || (isNew && !mayHandleEarly(peer, *header)))) {
    return {.waitReason = endpoint.waitReasonForMoreThan(staged)};
  }
  const Bytes data(dataOf(endpoint, *header) + collected, staged - collected);
  isNew ? handleIncoming(peer, *header, data) : handleForTransfer(peer, *header, data);
  collected = whole ? 0 : staged;
  if (whole) endpoint.discard();
  ++handled_;
  return {};
}

// Whether a message can go to its receive before all that comes with its header is staged. A
// receive from any source waits, so that a sender's death meanwhile need not fail it.
bool TagMatcher::mayHandleEarly(int sender, const MessageHeader& header) {
  const Transfer* receive = findReceive(sender, header.tag);
  return receive != nullptr && receive->started && receive->message.peer == sender;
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

void TagMatcher::handleForTransfer(int sender, const MessageHeader& header, Bytes data) {
  const bool isReply = header.kind == kCts || header.kind == kFin;
  Transfer* const transfer = firstIn(inProgress_, keyInProgress(isReply, sender, numberOf(header)));
  if (transfer == nullptr) {
    fail(hcommInternalError, "rank {} sent a header for a message that is not in progress", sender);
  }
  if (!isReply) {
    collect(*transfer, data);
  } else {
    transfer->route.algorithm = static_cast<Algorithm>(header.words[kAlgorithm]);
    transfer->state = State::kStreaming;
    if (header.kind == kFin) finish(*transfer);
  }
  if (transfer->state != State::kCollecting) transfer->waiting.release();
}

void TagMatcher::handleIncoming(int sender, const MessageHeader& header, Bytes data) {
  Transfer* const receive = findReceive(sender, header.tag);
  if (receive != nullptr && receive->started) {
    receive->unlink();
    receive->waiting.release();
    return accept(*receive, sender, header, data);
  }

  UnexpectedMessage incoming{sender, ++serial_, header};
  incoming.data.assign(data.begin(), data.end());
  if (receive == nullptr) {
    unexpected_.emplace(Key{header.tag, sender}, std::move(incoming));
    return;
  }
  receive->incoming = std::move(incoming);
  receive->state = State::kMatched;
  receive->unlink();
}

}  // namespace hcomm::runtime
