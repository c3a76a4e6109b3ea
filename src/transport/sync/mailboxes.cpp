#include "transport/sync/mailboxes.h"

#include "transport/network/network.h"

namespace hcomm::transport {
namespace {

// Even a load takes a page, so a mailbox is reserved before it is touched.
Mailbox& reservedMailbox(const Segment& segment, int from, int to) {
  const uint64_t offset = segment.layout().mailbox(from, to);
  segment.reserve(offset, sizeof(Mailbox));
  return *segment.at<Mailbox>(offset);
}

}  // namespace

Endpoint::Endpoint(const Segment& segment, int peer)
    : segment_(segment),
      peer_(peer),
      style_(segment.agreedConfig().style),
      network_(segment.isRemote(peer) ? segment.network() : nullptr),
      out_(reservedMailbox(segment, segment.rank(), peer)),
      in_(reservedMailbox(segment, peer, segment.rank())),
      ownFutex_(segment.rankState(segment.rank()).futex),
      peerFutex_(segment.rankState(peer).futex),
      fragmentBytes_(segment.layout().fragmentBytes()),
      firstCells_{segment.at(segment.layout().firstCell(segment.rank(), peer)),
                  segment.at(segment.layout().firstCell(peer, segment.rank()))} {}

Endpoint::Draft Endpoint::draftFragment(uint64_t bytes) {
  if (!cellsHavePages_) [[unlikely]] {
    segment_.reserve(segment_.layout().firstCell(segment_.rank(), peer_),
                     kMailboxSlots * fragmentBytes_);
    cellsHavePages_ = true;
    // A rank that only receives keeps no cells, and so needs no pages for its own.
    trades_ = network_ == nullptr && peer_ != segment_.rank();
  }
  // Ranks that share cores have no lasting distance.
  if (!style_.oversubscribed) distance_.addTraffic(bytes);
  const bool warm = cells_.hasWarm();
  drafted_ = cells_.take();
  draftedBytes_ = bytes;
  return {addressOf(drafted_), !warm && distance_.isFar()};
}

void Endpoint::takeCredits() {
  drive();
  const uint64_t taken = distance_.wantsSample() ? distance_.sample(out_.taken, takenByPeer_)
                                                 : out_.taken.load(std::memory_order_acquire);
  for (; takenByPeer_ != taken; ++takenByPeer_) {
    const size_t slot = takenByPeer_ % kMailboxSlots;
    if (lent_[slot] == kNoCell) continue;
    cells_.addCold(network_ != nullptr ? lent_[slot] : out_.returned[slot]);
  }
}

void Endpoint::signal(int index) {
  Flag& counter = out_.signals[index];
  publish(counter, counter.load(std::memory_order_relaxed) + 1);
  forward(counter);
}

std::optional<WaitReason> Endpoint::consumeSignals(int index, uint64_t count) {
  const Flag& counter = in_.signals[index];
  drive();
  const uint64_t arrived = counter.load(std::memory_order_acquire);
  if (arrived - signalsConsumed_[index] < count) return waitReasonOn(counter, arrived);
  signalsConsumed_[index] += count;
  return std::nullopt;
}

void Endpoint::putToPeer(const MailboxSlot& slot) const {
  network_->put(peer_, std::as_bytes(std::span(&slot.header, 1)));
  if (slot.header.cell != kNoCell)
    network_->put(peer_, {addressOf(slot.header.cell), draftedBytes_});
}

void Endpoint::forwardToPeer(const Flag& flag) const { network_->forward(peer_, {&flag}); }

void Endpoint::driveNetwork() const { network_->progress(); }

}  // namespace hcomm::transport
