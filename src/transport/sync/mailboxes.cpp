#include "transport/sync/mailboxes.h"

#include "transport/network/network.h"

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

MessageHeader* Mailboxes::draft(int peer) {
  Peer& state = connected(peer);
  if (state.posted - state.takenByPeer == kMailboxSlots) {
    drive(peer);
    state.takenByPeer = state.out->taken.load(std::memory_order_acquire);
    if (state.posted - state.takenByPeer == kMailboxSlots) return nullptr;
  }
  return &state.out->slots[state.posted % kMailboxSlots].header;
}

std::byte* Mailboxes::draftFragment(int peer) {
  Peer& state = peers_[peer];
  const Layout& layout = segment_.layout();
  if (!state.fragmentsHavePages) {
    segment_.reserve(layout.fragment(segment_.rank(), peer, 0), kMailboxSlots * fragmentBytes());
    state.fragmentsHavePages = true;
  }
  state.draftHasFragment = true;
  return segment_.at(layout.fragment(segment_.rank(), peer, state.posted % kMailboxSlots));
}

void Mailboxes::post(int peer) {
  Peer& state = peers_[peer];
  MailboxSlot& slot = state.out->slots[state.posted % kMailboxSlots];
  if (segment_.isRemote(peer)) [[unlikely]] {
    segment_.network()->put(peer, std::as_bytes(std::span(&slot.header, 1)));
    if (state.draftHasFragment)
      segment_.network()->put(peer, {draftFragment(peer), slot.header.bytes});
  }
  state.draftHasFragment = false;
  publish(slot.number, ++state.posted);
  forward(peer, slot.number);
}

WaitReason Mailboxes::waitReasonForRoom(int peer) const {
  return waitReasonOn(peer, peers_[peer].out->taken, peers_[peer].takenByPeer);
}

const MessageHeader* Mailboxes::peek(int peer) {
  const Peer& state = connected(peer);
  const MailboxSlot& slot = state.in->slots[state.taken % kMailboxSlots];
  if (slot.number.load(std::memory_order_acquire) > state.taken) return &slot.header;
  drive(peer);
  return nullptr;
}

const std::byte* Mailboxes::peekFragment(int peer) const {
  return segment_.at(
      segment_.layout().fragment(peer, segment_.rank(), peers_[peer].taken % kMailboxSlots));
}

void Mailboxes::discard(int peer) {
  Peer& state = peers_[peer];
  publish(state.in->taken, ++state.taken);
  // A credit costs a whole network message. One per half of the slots keeps the sender busy.
  if (state.taken % (kMailboxSlots / 2) == 0) forward(peer, state.in->taken);
}

// The awaited slot still has its number from the previous lap.
WaitReason Mailboxes::waitReasonForHeader(int peer) const {
  const Peer& state = peers_[peer];
  const uint64_t stale = state.taken < kMailboxSlots ? 0 : state.taken + 1 - kMailboxSlots;
  return waitReasonOn(peer, state.in->slots[state.taken % kMailboxSlots].number, stale);
}

void Mailboxes::signal(int peer, int index) {
  Flag& counter = connected(peer).out->signals[index];
  publish(counter, counter.load(std::memory_order_relaxed) + 1);
  forward(peer, counter);
}

std::optional<WaitReason> Mailboxes::consumeSignals(int peer, int index, uint64_t count) {
  Peer& state = connected(peer);
  const Flag& counter = state.in->signals[index];
  drive(peer);
  const uint64_t arrived = counter.load(std::memory_order_acquire);
  if (arrived - state.signalsConsumed[index] < count) return waitReasonOn(peer, counter, arrived);
  state.signalsConsumed[index] += count;
  return std::nullopt;
}

void Mailboxes::publish(Flag& flag, uint64_t value) const {
  flag.store(value, std::memory_order_release);
  segment_.rankState(segment_.rank()).futex.wake(segment_.agreedConfig().style);
}

void Mailboxes::forward(int peer, const Flag& flag) const {
  if (segment_.isRemote(peer)) segment_.network()->forward(peer, {&flag});
}

void Mailboxes::drive(int peer) const {
  if (segment_.isRemote(peer)) segment_.network()->progress();
}

WaitReason Mailboxes::waitReasonOn(int peer, const Flag& flag, uint64_t seen) const {
  return {&flag, seen, &segment_.rankState(peer).futex, segment_.agreedConfig().style};
}

}  // namespace hcomm::transport
