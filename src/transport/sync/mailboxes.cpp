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

Endpoint::Endpoint(Mailboxes& mailboxes, int peer)
    : mailboxes_(mailboxes),
      segment_(mailboxes.segment_),
      peer_(peer),
      style_(segment_.agreedConfig().style),
      network_(segment_.isRemote(peer) ? segment_.network() : nullptr),
      isOtherLocalRank_(network_ == nullptr && peer != segment_.rank()),
      isOnAnotherCore_(isOtherLocalRank_ &&
                       (!style_.oversubscribed || segment_.agreedConfig().assumesOwnCores)),
      out_(reservedMailbox(segment_, segment_.rank(), peer)),
      in_(reservedMailbox(segment_, peer, segment_.rank())),
      ownFutex_(segment_.rankState(segment_.rank()).futex),
      peerFutex_(segment_.rankState(peer).futex),
      cellBytes_(segment_.layout().cellBytes()),
      blockPitch_(segment_.layout().cellBlock(0, 1) - segment_.layout().cellBlock(0, 0)),
      firstCells_{segment_.at(segment_.layout().cellBlock(segment_.rank(), 0)),
                  segment_.at(segment_.layout().cellBlock(peer, 0))} {}

Endpoint::Draft Endpoint::draftFragment(uint64_t bytes) {
  // A rank that only receives keeps no cells, and so needs no pages for its own.
  if (!hasStaged_ && isOtherLocalRank_) [[unlikely]] {
    const std::optional<Cell> block = mailboxes_.pool_.takeBlock();
    if (block) kept_.addBlock(*block);
    trades_ = block.has_value();
    hasStaged_ = true;
  }
  addTraffic(bytes);
  const bool warm = kept_.hasWarm();
  drafted_ = trades_ ? kept_.take() : mailboxes_.lendTo(*this);
  draftedBytes_ = bytes;
  if (bytes > kShortCellBytes && trades_) reserveWhole(drafted_);
  return {addressOf(drafted_), !warm && distance_.isFar()};
}

void Endpoint::reserveWhole(Cell cell) {
  bool& isWhole = isWhole_[cell / kPeersCell][cell % kCellsPerBlock];
  if (!isWhole) segment_.reserve(addressOf(cell) - segment_.at(0), cellBytes_);
  isWhole = true;
}

// The sample is not taken in takeCredits(), where the processor would guess that none is due, and
// fetch the line early.
void Endpoint::sampleDistance() { takeCreditsUpTo(distance_.sample(out_.taken, takenByPeer_)); }

void Endpoint::takeCredits() {
  drive();
  takeArrivedCredits();
}

void Endpoint::takeCreditsUpTo(uint64_t taken) {
  for (; takenByPeer_ != taken; ++takenByPeer_) {
    const size_t slot = takenByPeer_ % kMailboxSlots;
    if (lent_[slot] == kNoCell) continue;
    trades_ ? kept_.addCold(out_.returned[slot]) : mailboxes_.takeBack(*this, lent_[slot]);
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

Cell Mailboxes::lendTo(Endpoint& borrower) {
  if (pool_.mustGrowToLend()) {
    // Backwards, because an endpoint leaves the list with its last cell.
    for (size_t index = borrowers_.size(); index-- > 0;) borrowers_[index]->takeArrivedCredits();
  }
  const Cell cell = pool_.lend();
  if (borrower.borrowed_++ == 0) borrowers_.push_back(&borrower);
  return cell;
}

void Mailboxes::takeBack(Endpoint& borrower, Cell cell) {
  pool_.giveBack(cell);
  if (--borrower.borrowed_ == 0) std::erase(borrowers_, &borrower);
}

}  // namespace hcomm::transport
