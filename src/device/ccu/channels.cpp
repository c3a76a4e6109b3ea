// The instructions of a Mission that synchronise with peers: notifies and cascade counters.
#include "device/ccu/disassembler.h"
#include "device/ccu/machine.h"

namespace hcomm::ccu {

void Mission::notify(const Instruction& op) {
  if (strict_) requireSomethingToTell(op);
  Inbox& outbox = channels_[op.number]->outbox();
  if (op.a != kNone) outbox.variables[op.immediate].store(x(op), std::memory_order_relaxed);
  data_.fence();
  outbox.notified.fetch_or(Inbox::bitsOf(op.mode, op.mask), std::memory_order_release);
  devComm_.segment->rankState(rank_).futex.wake(devComm_.segment->agreedConfig().style);
}

bool Mission::awaitNotify(const Instruction& op) {
  Channel& channel = *channels_[op.number];
  Inbox& inbox = channel.inbox();
  const uint64_t bits = Inbox::bitsOf(op.mode, op.mask);
  const uint64_t seen = inbox.notified.load(std::memory_order_acquire);
  if ((seen & bits) != bits) {
    beginWait(inbox.notified, seen, channel.peer());
    return false;
  }
  channel.receiveVariables();
  // Relaxed: a peer may set the bits again only after a later notify of this rank has told it to.
  inbox.notified.fetch_and(~bits, std::memory_order_relaxed);
  return true;
}

bool Mission::awaitCounter(const Instruction& op) {
  const transport::Flag& counter = ownCounter(op);
  const uint64_t seen = counter.load(std::memory_order_acquire);
  if (seen < y(op)) beginWait(counter, seen, std::nullopt);
  return seen >= y(op);
}

// Names start at 1, so that a Variable that was never set names no counter.
uint64_t Mission::counterName(const Instruction& op) const {
  return 1 + counterIndex(die_, op.number);
}

transport::Flag& Mission::ownCounter(const Instruction& op) const {
  return Port::of(*devComm_.segment, rank_).counters[counterName(op) - 1].total;
}

// A rank that notifies or fails wakes its own futex. Adding to a counter wakes the owner's futex.
void Mission::beginWait(const transport::Flag& flag, uint64_t seen, std::optional<int> peer) {
  if (strict_) performCounted();
  const transport::Segment& segment = *devComm_.segment;
  wait_ = {
      {&flag, seen, &segment.rankState(peer.value_or(rank_)).futex, segment.agreedConfig().style},
      peer};
}

std::string Mission::describeWait(const Instruction& op) const {
  if (op.opcode == Opcode::kNotifyWait) {
    const Channel& channel = *channels_[op.number];
    const uint64_t set = channel.inbox().notified.load(std::memory_order_relaxed);
    return fmt::format(", missing bits {:#x} of notify slot {} from rank {}",
                       op.mask & ~(set / Inbox::bitsOf(op.mode, 1)), op.mode, channel.peer());
  }
  if (op.opcode == Opcode::kCounterWait) {
    return fmt::format(", with its cascade counter at {} of {}",
                       showWord(ownCounter(op).load(std::memory_order_relaxed)), showWord(y(op)));
  }
  return ", still running";
}

}  // namespace hcomm::ccu
