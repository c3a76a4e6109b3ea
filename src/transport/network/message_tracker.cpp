#include "transport/network/message_tracker.h"

#include <algorithm>
#include <utility>

namespace hcomm::transport {

Depot::Depot(const Segment& segment)
    : segment_(segment), key_(segment.seat().place.sign({})[0]), peers_(segment.ranks()) {
  spaces_[0].bytes = {segment.at(0), segment.layout().totalBytes()};
}

std::pair<const uint64_t, Depot::Outgoing>& Depot::admit(int peer, Parcel parcel) {
  parcel.key = key_;
  parcel.sender = segment_.rank();
  parcel.sequence = peers_[peer].sent++;
  Outgoing outgoing{peer, parcel.toLabel()};
  for (const auto& [offset, bytes] : parcel.ranges) {
    const Space& space = spaces_.at(parcel.space);
    outgoing.ranges.push_back({&space.bytes[offset], bytes});
    outgoing.owner = space.owner;
    bytesSent_ += bytes;
  }
  return *outgoing_.emplace(tickets_++, std::move(outgoing)).first;
}

bool Depot::holdsFor(std::span<const int> peers, uint64_t beforeTicket) const {
  return std::any_of(outgoing_.begin(), outgoing_.lower_bound(beforeTicket),
                     [&](const auto& entry) {
                       const int peer = entry.second.peer;
                       return !peers_[peer].standing.gone && std::ranges::count(peers, peer) != 0;
                     });
}

Wire::Listener::Landing Depot::expect(std::string_view label, uint64_t bytes) noexcept {
  try {
    std::optional<Parcel> parcel = Parcel::fromLabel(label);
    if (!parcel || parcel->key != key_ || parcel->sender >= peers_.size()) return {};
    const auto [entry, isNew] = peers_[parcel->sender].incoming.try_emplace(parcel->sequence);
    if (!isNew) return {};
    Incoming& incoming = entry->second;
    incoming.parcel = *std::move(parcel);
    place(incoming, bytes);
    return {&incoming, incoming.ranges};
  } catch (...) {  // It never lands, so nothing that follows it is delivered.
    noteFailure(currentError());
    return {};
  }
}

void Depot::place(Incoming& incoming, uint64_t bytes) {
  const Parcel& parcel = incoming.parcel;
  const auto space = spaces_.find(parcel.space);
  if (parcel.kind != Parcel::Kind::kData || space == spaces_.end()) return;
  incoming.space = space->second;
  for (const Parcel::Range& range : parcel.ranges) {
    incoming.ranges.push_back({reach(incoming, range.offset, range.bytes), range.bytes});
    bytes -= range.bytes;
  }
  for (const Parcel::Word& word : parcel.words) {
    reach(incoming, word.offset, kWord);
    bytes |= word.offset % kWord;
  }
  if (bytes != 0) fail(hcommRemoteError, "rank {} sent a malformed message", parcel.sender);
}

std::byte* Depot::reach(const Incoming& incoming, uint64_t offset, uint64_t bytes) {
  const std::span<std::byte> space = incoming.space.bytes;
  if (offset > space.size() || bytes > space.size() - offset) {
    fail(hcommRemoteError, "rank {} sent a malformed message", incoming.parcel.sender);
  }
  constexpr uint64_t kBlock = 16 * kKiB;
  for (uint64_t start = offset / kBlock * kBlock;
       incoming.parcel.space == 0 && start < offset + bytes; start += kBlock) {
    if (blocksWithPages_.contains(start)) continue;
    segment_.reserve(start, std::min(kBlock, space.size() - start));
    blocksWithPages_.insert(start);
  }
  return space.data() + offset;
}

void Depot::landed(void* receipt) noexcept {
  auto& incoming = *static_cast<Incoming*>(receipt);
  incoming.landed = true;
  ready_.push_back(incoming.parcel.sender);
}

std::vector<Depot::Answer> Depot::deliver() {
  std::vector<Answer> answers;
  for (const int sender : ready_) {
    Peer& peer = peers_[sender];
    uint64_t& delivered = peer.standing.delivered;
    for (auto next = peer.incoming.begin();
         next != peer.incoming.end() && next->first == delivered && next->second.landed;
         next = peer.incoming.erase(next), ++delivered) {
      open(next->second, answers);
    }
  }
  ready_.clear();
  return answers;
}

void Depot::buryLost() {
  for (const int peer : std::exchange(lost_, {})) markGone(peer);
}

void Depot::open(const Incoming& incoming, std::vector<Answer>& answers) {
  const Parcel& parcel = incoming.parcel;
  Standing& standing = peers_[parcel.sender].standing;
  switch (parcel.kind) {
    case Parcel::Kind::kData:
      if (incoming.space.bytes.empty()) return;
      for (const auto& [offset, value] : parcel.words) {
        reinterpret_cast<Flag*>(&incoming.space.bytes[offset])
            ->store(value, std::memory_order_release);
      }
      return segment_.member(parcel.sender).bell.ring(segment_.terms().style);
    case Parcel::Kind::kPing: return answers.push_back({parcel.sender, Parcel::Kind::kData});
    case Parcel::Kind::kFailure:
      standing.failed = true;
      return noteFailure({parcel.space < hcommNumResults ? static_cast<hcommResult_t>(parcel.space)
                                                         : hcommRemoteError,
                          parcel.text});
    case Parcel::Kind::kLeaving:
    case Parcel::Kind::kExiting:
      standing.left = parcel.kind == Parcel::Kind::kLeaving;
      answers.push_back({parcel.sender, Parcel::Kind::kFarewell});
      return markGone(parcel.sender);
    case Parcel::Kind::kFarewell: standing.finished = true; return;
  }
}

// The gateway's mark tells the host's other ranks that the mirror has had its last flag.
void Depot::markGone(int peer) {
  peers_[peer].standing.gone = peers_[peer].standing.finished = true;
  const Hosts& hosts = segment_.hosts();
  if (hosts.gateway(peer, hosts.of(segment_.rank())) == segment_.rank()) {
    segment_.member(peer).left.store(true, std::memory_order_release);
  }
  segment_.member(peer).bell.ring(segment_.terms().style);
}

}  // namespace hcomm::transport
