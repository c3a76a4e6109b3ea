#include "transport/mailboxes.h"

namespace hcomm::transport {

// Even a load takes a page, so both mailboxes are reserved before either is touched.
void Mailboxes::connect(int peer) {
  const uint64_t out = segment_.layout().mailbox(segment_.rank(), peer);
  const uint64_t in = segment_.layout().mailbox(peer, segment_.rank());
  segment_.reserve(out, sizeof(Mailbox));
  segment_.reserve(in, sizeof(Mailbox));
  peers_[peer].in = segment_.at<Mailbox>(in);
  peers_[peer].out = segment_.at<Mailbox>(out);
}

Letter* Mailboxes::draft(int peer) {
  Peer& state = connected(peer);
  if (state.posted - state.takenByPeer == kMailboxSlots) {
    state.takenByPeer = state.out->taken.load(std::memory_order_acquire);
    if (state.posted - state.takenByPeer == kMailboxSlots) return nullptr;
  }
  return &state.out->envelopes[state.posted % kMailboxSlots].letter;
}

std::byte* Mailboxes::draftFragment(int peer) {
  Peer& state = peers_[peer];
  const Layout& layout = segment_.layout();
  if (!state.fragmentsHavePages) {
    segment_.reserve(layout.fragment(segment_.rank(), peer, 0), kMailboxSlots * fragmentBytes());
    state.fragmentsHavePages = true;
  }
  return segment_.at(layout.fragment(segment_.rank(), peer, state.posted % kMailboxSlots));
}

void Mailboxes::post(int peer) {
  Peer& state = peers_[peer];
  Envelope& envelope = state.out->envelopes[state.posted % kMailboxSlots];
  publish(envelope.number, ++state.posted);
}

Stall Mailboxes::stallForRoom(int peer) const {
  return stallOn(peer, peers_[peer].out->taken, peers_[peer].takenByPeer);
}

const Letter* Mailboxes::peek(int peer) {
  const Peer& state = connected(peer);
  const Envelope& envelope = state.in->envelopes[state.taken % kMailboxSlots];
  return envelope.number.load(std::memory_order_acquire) > state.taken ? &envelope.letter : nullptr;
}

const std::byte* Mailboxes::peekFragment(int peer) const {
  return segment_.at(
      segment_.layout().fragment(peer, segment_.rank(), peers_[peer].taken % kMailboxSlots));
}

void Mailboxes::discard(int peer) {
  Peer& state = peers_[peer];
  publish(state.in->taken, ++state.taken);
}

// The awaited slot still has its number from the previous lap.
Stall Mailboxes::stallForLetter(int peer) const {
  const Peer& state = peers_[peer];
  const uint64_t stale = state.taken < kMailboxSlots ? 0 : state.taken + 1 - kMailboxSlots;
  return stallOn(peer, state.in->envelopes[state.taken % kMailboxSlots].number, stale);
}

void Mailboxes::signal(int peer, int index) {
  Flag& counter = connected(peer).out->signals[index];
  publish(counter, counter.load(std::memory_order_relaxed) + 1);
}

std::optional<Stall> Mailboxes::consumeSignals(int peer, int index, uint64_t count) {
  Peer& state = connected(peer);
  const Flag& counter = state.in->signals[index];
  const uint64_t arrived = counter.load(std::memory_order_acquire);
  if (arrived - state.signalsConsumed[index] < count) return stallOn(peer, counter, arrived);
  state.signalsConsumed[index] += count;
  return std::nullopt;
}

void Mailboxes::publish(Flag& flag, uint64_t value) const {
  flag.store(value, std::memory_order_release);
  segment_.member(segment_.rank()).bell.ring(segment_.terms().style);
}

Stall Mailboxes::stallOn(int peer, const Flag& flag, uint64_t seen) const {
  return {&flag, seen, &segment_.member(peer).bell, segment_.terms().style};
}

}  // namespace hcomm::transport
