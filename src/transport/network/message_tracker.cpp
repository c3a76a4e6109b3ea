#include "transport/network/message_tracker.h"

#include <algorithm>
#include <utility>

namespace hcomm::transport {

MessageTracker::MessageTracker(const Segment& segment)
    : segment_(segment),
      key_(segment.bootstrapInfo().bootstrapId.sign({})[0]),
      peers_(segment.ranks()) {
  regions_[0].bytes = {segment.at(0), segment.layout().totalBytes()};
}

std::pair<const uint64_t, MessageTracker::Outgoing>& MessageTracker::track(int peer,
                                                                           ActiveMessage message) {
  message.key = key_;
  message.sender = segment_.rank();
  message.sequence = peers_[peer].sent++;
  Outgoing outgoing{peer, message.packHeader()};
  for (const auto& [offset, bytes] : message.ranges) {
    const MirroredRegion& region = regions_.at(message.region);
    outgoing.ranges.push_back({&region.bytes[offset], bytes});
    outgoing.owner = region.owner;
    bytesSent_ += bytes;
  }
  return *outgoing_.emplace(tickets_++, std::move(outgoing)).first;
}

bool MessageTracker::holdsFor(std::span<const int> peers, uint64_t beforeTicket) const {
  return std::any_of(outgoing_.begin(), outgoing_.lower_bound(beforeTicket),
                     [&](const auto& entry) {
                       const int peer = entry.second.peer;
                       return !peers_[peer].status.gone && std::ranges::count(peers, peer) != 0;
                     });
}

NetPlugin::Listener::ReceiveTarget MessageTracker::onHeader(std::string_view header,
                                                            uint64_t bytes) noexcept {
  try {
    std::optional<ActiveMessage> message = ActiveMessage::parseHeader(header);
    if (!message || message->key != key_ || message->sender >= peers_.size()) return {};
    const auto [entry, isNew] = peers_[message->sender].incoming.try_emplace(message->sequence);
    if (!isNew) return {};
    Incoming& incoming = entry->second;
    incoming.message = *std::move(message);
    resolveRanges(incoming, bytes);
    return {&incoming, incoming.ranges};
  } catch (...) {  // The message is never received, so no later one from its sender is delivered.
    noteFailure(currentError());
    return {};
  }
}

void MessageTracker::resolveRanges(Incoming& incoming, uint64_t bytes) {
  const ActiveMessage& message = incoming.message;
  const auto region = regions_.find(message.region);
  if (message.kind != ActiveMessage::Kind::kData || region == regions_.end()) return;
  incoming.region = region->second;
  for (const ActiveMessage::Range& range : message.ranges) {
    incoming.ranges.push_back({addressOf(incoming, range.offset, range.bytes), range.bytes});
    bytes -= range.bytes;
  }
  for (const ActiveMessage::Word& word : message.words) {
    addressOf(incoming, word.offset, kWord);
    bytes |= word.offset % kWord;
  }
  if (bytes != 0) fail(hcommRemoteError, "rank {} sent a malformed message", message.sender);
}

std::byte* MessageTracker::addressOf(const Incoming& incoming, uint64_t offset, uint64_t bytes) {
  const std::span<std::byte> region = incoming.region.bytes;
  if (offset > region.size() || bytes > region.size() - offset) {
    fail(hcommRemoteError, "rank {} sent a malformed message", incoming.message.sender);
  }
  constexpr uint64_t kBlock = 16 * kKiB;
  for (uint64_t start = offset / kBlock * kBlock;
       incoming.message.region == 0 && start < offset + bytes; start += kBlock) {
    if (blocksWithPages_.contains(start)) continue;
    segment_.reserve(start, std::min(kBlock, region.size() - start));
    blocksWithPages_.insert(start);
  }
  return region.data() + offset;
}

void MessageTracker::received(void* receipt) noexcept {
  auto& incoming = *static_cast<Incoming*>(receipt);
  incoming.received = true;
  ready_.push_back(incoming.message.sender);
}

std::vector<MessageTracker::Answer> MessageTracker::deliver() {
  std::vector<Answer> answers;
  for (const int sender : ready_) {
    Peer& peer = peers_[sender];
    uint64_t& delivered = peer.status.delivered;
    for (auto next = peer.incoming.begin();
         next != peer.incoming.end() && next->first == delivered && next->second.received;
         next = peer.incoming.erase(next), ++delivered) {
      apply(next->second, answers);
    }
  }
  ready_.clear();
  return answers;
}

void MessageTracker::markLostAsGone() {
  for (const int peer : std::exchange(lost_, {})) markGone(peer);
}

void MessageTracker::apply(const Incoming& incoming, std::vector<Answer>& answers) {
  const ActiveMessage& message = incoming.message;
  PeerStatus& status = peers_[message.sender].status;
  switch (message.kind) {
    case ActiveMessage::Kind::kData:
      if (incoming.region.bytes.empty()) return;
      for (const auto& [offset, value] : message.words) {
        reinterpret_cast<Flag*>(&incoming.region.bytes[offset])
            ->store(value, std::memory_order_release);
      }
      return segment_.rankState(message.sender).futex.wake(segment_.agreedConfig().style);
    case ActiveMessage::Kind::kPing:
      return answers.push_back({message.sender, ActiveMessage::Kind::kData});
    case ActiveMessage::Kind::kFailure:
      status.failed = true;
      if (message.region >= hcommNumResults) return noteFailure({hcommRemoteError, message.text});
      return noteFailure({static_cast<hcommResult_t>(message.region), message.text});
    case ActiveMessage::Kind::kLeaving:
    case ActiveMessage::Kind::kExiting:
      status.left = message.kind == ActiveMessage::Kind::kLeaving;
      answers.push_back({message.sender, ActiveMessage::Kind::kLeaveAck});
      return markGone(message.sender);
    case ActiveMessage::Kind::kLeaveAck: status.finished = true; return;
  }
}

// On the gateway, setting `left` tells the host's other ranks that the peer's last flag is here.
void MessageTracker::markGone(int peer) {
  peers_[peer].status.gone = peers_[peer].status.finished = true;
  const Hosts& hosts = segment_.hosts();
  if (hosts.gateway(peer, hosts.of(segment_.rank())) == segment_.rank()) {
    segment_.rankState(peer).left.store(true, std::memory_order_release);
  }
  segment_.rankState(peer).futex.wake(segment_.agreedConfig().style);
}

}  // namespace hcomm::transport
