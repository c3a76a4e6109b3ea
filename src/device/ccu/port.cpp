#include "device/ccu/port.h"

namespace hcomm::ccu {
namespace {

// These are what Layout::portBytes() allows for.
static_assert(sizeof(Port) <= 68 * kKiB && kChannelsPerPeer * sizeof(Inbox) == 4 * kKiB);

Inbox& reservedInbox(const transport::Segment& segment, int owner, int sender, uint32_t tag) {
  const uint64_t offset = segment.layout().port(owner) + sizeof(Port) +
                          (sender * kChannelsPerPeer + tag) * sizeof(Inbox);
  Port::reserve(segment, owner);
  segment.reserve(offset, sizeof(Inbox));
  return *segment.at<Inbox>(offset);
}

Amounts oneChannel() {
  Amounts needs{};
  needs(Resource::kChannel) = 1;
  return needs;
}

}  // namespace

Channel::Channel(const transport::Segment& segment, int peer, uint32_t tag, const Amounts& limits,
                 int die)
    : peer_(peer),
      grant_(oneChannel(), limits, die),
      inbox_(reservedInbox(segment, segment.rank(), peer, tag)),
      outbox_(reservedInbox(segment, peer, segment.rank(), tag)) {
  grant_.die().clear(grant_.runs());
}

// Kernels that share the channel may run on two threads, each with slots of its own. Neither may
// put an older value over the other's, or write a register that the other is reading.
void Channel::receiveVariables() {
  const std::lock_guard guard(receiving_);
  for (uint32_t slot = 0; slot < kSlots; ++slot) {
    uint64_t& held = grant_.die().storage().registers[registerOf(slot)];
    const uint64_t sent = inbox_.variables[slot].load(std::memory_order_relaxed);
    if (held != sent) held = sent;
  }
}

}  // namespace hcomm::ccu
