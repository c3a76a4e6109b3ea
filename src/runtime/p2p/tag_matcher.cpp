#include "runtime/p2p/tag_matcher.h"

#include <algorithm>
#include <utility>

#include "ops/selection.h"

namespace hcomm::runtime {
namespace {

using State = Messages::Transfer::State;
using transport::Letter;

enum Kind : uint32_t { kWhole, kOffer, kGrant, kTaken, kFragment };

// The words of every letter but a whole message open with the offer's number. An offer's go on with
// where its buffer lies, and a reply's with how the data moves.
enum Word : uint8_t { kNumber, kAddress, kPlace, kHasPlace, kAlgorithm = kAddress };

bool isInline(uint64_t bytes) { return bytes <= sizeof(Letter::words); }

bool wants(const Message& receive, int sender, const Letter& letter) {
  return receive.tag == letter.tag && (receive.peer == sender || receive.peer == HCOMM_ANY_SOURCE);
}

void finish(Messages::Transfer& transfer) {
  transfer.unlink();
  transfer.state = State::kFinished;
}

}  // namespace

Messages::Messages(device::Lane& lane, transport::Mailboxes& mailboxes, Copier& copier,
                   ops::Tuning tuning, std::optional<Algorithm> forced)
    : lane_(lane),
      mailboxes_(mailboxes),
      copier_(copier),
      tuning_(std::move(tuning)),
      forced_(forced),
      unposted_(lane.segment->ranks()) {}

void Messages::enrol(Transfer& transfer) {
  if (transfer.message.sending) {
    transfer.state = State::kUnposted;
    return unposted_[transfer.message.peer].push_back(transfer);
  }
  const auto waiting = std::ranges::find_if(unclaimed_, [&](const Arrival& arrival) {
    return wants(transfer.message, arrival.sender, arrival.letter);
  });
  if (waiting == unclaimed_.end()) {
    transfer.state = State::kUnmatched;
    return unmatched_.push_back(transfer);
  }
  transfer.arrival = std::move(*waiting);
  unclaimed_.erase(waiting);
  transfer.state = State::kMatched;
}

Outcome Messages::step(Transfer& transfer) {
  const int peer = transfer.message.peer;
  if (!std::exchange(transfer.started, true)) {
    const transport::Segment& segment = *lane_.segment;
    segment.member(segment.rank())
        .recorder.noteMessage(transfer.message.sending, peer, transfer.message.buffer.size());
  }
  Outcome outcome;
  switch (transfer.state) {
    case State::kUnposted: outcome = post(transfer); break;
    case State::kStreaming: outcome = stream(transfer); break;
    case State::kOffered:
    case State::kUnmatched:
    case State::kCollecting:
      outcome = peer == HCOMM_ANY_SOURCE ? listenToAll() : listen(peer);
      break;
    case State::kMatched: accept(transfer); break;
    case State::kReading: read(transfer); break;
    case State::kOwesGrant:
    case State::kOwesTaken: outcome = reply(transfer); break;
    case State::kFinished: break;
  }
  outcome.finished = transfer.state == State::kFinished;
  if (outcome.finished && transfer.message.source != nullptr) {
    *transfer.message.source = transfer.message.peer;
  }
  return outcome;
}

// ---- Sending ----

Outcome Messages::post(Transfer& send) {
  const auto buffer = send.message.buffer;
  const int peer = send.message.peer;
  const auto sameTag = [&](const Transfer& other) { return other.message.tag == send.message.tag; };
  if (&*std::ranges::find_if(unposted_[peer], sameTag) != &send) {
    return {.stall = transport::kLocalStall};
  }
  Letter* letter = mailboxes_.draft(peer);
  if (letter == nullptr) return {.stall = mailboxes_.stallForRoom(peer)};

  // The receiver is polling the letter's line, so that is written last and all at once.
  const bool whole = buffer.size() <= mailboxes_.fragmentBytes();
  if (isInline(buffer.size())) {
    send.algorithm = Algorithm::kInline;
    copier_.copy(reinterpret_cast<std::byte*>(letter->words.data()), buffer.data(), buffer.size());
    finish(send);
  } else if (whole) {
    copier_.copy(mailboxes_.draftFragment(peer), buffer.data(), buffer.size());
    finish(send);
  } else {
    const auto place = lane_.windows.placeOf(buffer);

    send.offer = ++offers_;
    letter->words = {send.offer, toWord(buffer.data()), place.value_or(0), place.has_value()};
    send.state = State::kOffered;
    send.unlink();
    underWay_.push_back(send);
  }
  letter->kind = whole ? kWhole : kOffer;
  letter->tag = send.message.tag;
  letter->bytes = buffer.size();
  mailboxes_.post(peer);
  return {};
}

Outcome Messages::stream(Transfer& send) {
  const int peer = send.message.peer;
  Letter* letter = mailboxes_.draft(peer);
  if (letter == nullptr) return {.stall = mailboxes_.stallForRoom(peer)};
  const auto rest = send.message.buffer.subspan(send.moved);
  const uint64_t bytes = std::min(rest.size(), mailboxes_.fragmentBytes());
  copier_.copy(mailboxes_.draftFragment(peer), rest.data(), bytes);
  *letter = {kFragment, 0, bytes, {send.offer}};
  mailboxes_.post(peer);
  send.moved += bytes;
  if (bytes == rest.size()) finish(send);
  return {};
}

// ---- Receiving ----

void Messages::accept(Transfer& receive) {
  const Arrival& arrival = receive.arrival;
  const Letter& letter = arrival.letter;
  match(receive, arrival.sender, letter);
  if (letter.kind == kWhole) {
    copier_.copy(receive.message.buffer.data(), arrival.data.data(), letter.bytes);
    return finish(receive);
  }
  receive.offer = letter.words[kNumber];
  receive.algorithm = choose(arrival);
  receive.state = receive.algorithm == Algorithm::kOneShot ? State::kOwesGrant : State::kReading;
}

Algorithm Messages::choose(const Arrival& offer) const {
  if (offer.sender == lane_.segment->rank()) return Algorithm::kDirect;
  return ops::chooseForMessage(offer.letter.bytes, offer.letter.words[kHasPlace] != 0, tuning_,
                               forced_);
}

void Messages::read(Transfer& receive) {
  const auto rest = receive.message.buffer.subspan(receive.moved);
  const uint64_t bytes = std::min(rest.size(), Copier::kPieceBytes);
  if (!readPiece(receive, rest.first(bytes))) {
    receive.moved = 0;
    receive.algorithm = Algorithm::kOneShot;
    receive.state = State::kOwesGrant;
    return;
  }
  receive.moved += bytes;
  if (bytes < rest.size()) return;
  // A send that fails gives its buffer back to the user, but only after it has published why.
  std::atomic_thread_fence(std::memory_order_acquire);
  lane_.health.requireNoNews();
  receive.state = State::kOwesTaken;
}

// Returns false if the kernel refuses, or this rank has deregistered the window.
bool Messages::readPiece(const Transfer& receive, std::span<std::byte> piece) {
  const Letter& offer = receive.arrival.letter;
  const int sender = receive.message.peer;
  const uint64_t address = offer.words[kAddress] + receive.moved;
  if (sender == lane_.segment->rank()) {
    copier_.copy(piece.data(), toPointer<const std::byte>(address), piece.size(), streams(receive));
    return true;
  }
  if (receive.algorithm == Algorithm::kSingleCopy) {
    return copier_.pull(piece.data(), sender, address, piece.size());
  }
  const auto located = lane_.windows.tryLocate(offer.words[kPlace]);
  if (!located) return false;
  copier_.copy(piece.data(), located->address + receive.moved, piece.size(), streams(receive));
  return true;
}

Outcome Messages::reply(Transfer& receive) {
  const int peer = receive.message.peer;
  Letter* letter = mailboxes_.draft(peer);
  if (letter == nullptr) return {.stall = mailboxes_.stallForRoom(peer)};
  const bool taken = receive.state == State::kOwesTaken;
  *letter = {
      taken ? kTaken : kGrant, 0, 0, {receive.offer, static_cast<uint64_t>(receive.algorithm)}};
  mailboxes_.post(peer);
  receive.state = taken ? State::kFinished : State::kCollecting;
  if (!taken) underWay_.push_back(receive);
  return {};
}

void Messages::match(Transfer& receive, int sender, const Letter& letter) const {
  receive.message.peer = sender;
  if (letter.bytes != receive.message.buffer.size()) {
    fail(hcommInvalidUsage,
         "a send and its receive disagree: rank {} sends {} bytes with tag {} to rank {}, which "
         "expects {}; {}",
         sender, letter.bytes, letter.tag, lane_.segment->rank(), receive.message.buffer.size(),
         lane_.segment->recentCalls(sender));
  }
  if (isInline(letter.bytes)) receive.algorithm = Algorithm::kInline;
}

// ---- Incoming letters, which may be for any transfer ----

Outcome Messages::listen(int peer) {
  const Letter* letter = mailboxes_.peek(peer);
  if (letter == nullptr) return {.stall = mailboxes_.stallForLetter(peer)};
  handle(peer, *letter);
  mailboxes_.discard(peer);
  ++handled_;
  return {};
}

// Goes round the ranks from the one last heard, so that none is starved.
Outcome Messages::listenToAll() {
  const int ranks = lane_.segment->ranks();
  for (int tried = 0; tried < ranks; ++tried) {
    lastHeard_ = (lastHeard_ + 1) % ranks;
    if (!listen(lastHeard_).stall) return {};
  }
  return {.stall =
              transport::Stall{.style = lane_.segment->terms().style, .otherProgress = handled_}};
}

void Messages::handle(int sender, const Letter& letter) {
  if (letter.kind == kWhole || letter.kind == kOffer) return handleArrival(sender, letter);
  Transfer& transfer = underWay(letter.kind != kFragment, sender, letter.words[kNumber]);
  if (letter.kind == kFragment) {
    const auto buffer = transfer.message.buffer;
    copier_.copy(&buffer[transfer.moved], mailboxes_.peekFragment(sender), letter.bytes,
                 streams(transfer));
    transfer.moved += letter.bytes;
    if (transfer.moved == buffer.size()) finish(transfer);
    return;
  }
  transfer.algorithm = static_cast<Algorithm>(letter.words[kAlgorithm]);
  transfer.state = State::kStreaming;
  if (letter.kind == kTaken) finish(transfer);
}

void Messages::handleArrival(int sender, const Letter& letter) {
  const std::byte* data = isInline(letter.bytes)
                              ? reinterpret_cast<const std::byte*>(letter.words.data())
                              : mailboxes_.peekFragment(sender);
  const auto receive = std::ranges::find_if(unmatched_, [&](const Transfer& candidate) {
    return wants(candidate.message, sender, letter);
  });
  const bool claimed = receive != unmatched_.end();
  if (claimed && receive->started && letter.kind == kWhole) {
    match(*receive, sender, letter);
    copier_.copy(receive->message.buffer.data(), data, letter.bytes);
    return finish(*receive);
  }

  Arrival arrival{sender, letter};
  if (letter.kind == kWhole) arrival.data.assign(data, data + letter.bytes);
  if (!claimed) return unclaimed_.push_back(std::move(arrival));
  receive->arrival = std::move(arrival);
  receive->state = State::kMatched;
  receive->unlink();
}

Messages::Transfer& Messages::underWay(bool sending, int peer, uint64_t offer) {
  for (Transfer& transfer : underWay_) {
    if (transfer.message.sending == sending && transfer.message.peer == peer &&
        transfer.offer == offer)
      return transfer;
  }
  fail(hcommInternalError, "rank {} wrote about a message that is not under way", peer);
}

}  // namespace hcomm::runtime
