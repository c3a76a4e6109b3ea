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

}  // namespace hcomm::ccu
