// One rank's ends of the p2p mailboxes. It never waits, and one thread uses it at a time.
#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/prefetch.h"
#include "transport/shm/segment.h"
#include "transport/sync/cell_pool.h"
#include "transport/sync/distance.h"
#include "transport/sync/traded_cells.h"

namespace hcomm::transport {

class Mailboxes;

// This rank's ends of the two mailboxes that it shares with one peer.
class Endpoint {
 public:
  // Room for a fragment.
  struct Draft {
    std::byte* start;
    bool isInFarCache;  // A distant core was the last to read it.
  };

  Endpoint(Mailboxes& mailboxes, int peer);

  // To send: get the next header, fill it and its fragment if it has one, and post. There is no
  // header unless a slot is free, and `spare` more.
  MessageHeader* draft(uint64_t spare = 0) {
    if (!hasRoom(spare)) [[unlikely]] {
      takeCredits();
      if (!hasRoom(spare)) return nullptr;
    }
    return &nextOut().header;
  }
  Draft draftFragment(uint64_t bytes);
  void post() {
    MailboxSlot& slot = nextOut();
    slot.header.cell = lent_[posted_ % kMailboxSlots] = std::exchange(drafted_, kNoCell);
    if (network_ != nullptr) [[unlikely]] {
      putToPeer(slot);
    }
    publish(slot.number, ++posted_);
    forward(slot.number);
    // While the header is on its way, so that the next one waits for neither of these.
    if (!hasRoom(kMailboxSlots / 2)) takeCredits();
    if (hasRoom(0)) prefetchForWriting(&nextOut());
  }
  WaitReason waitReasonForRoom() const { return waitReasonOn(out_.taken, takenByPeer_); }

  // To receive: read the oldest header (null if none) and its fragment, then free the slot.
  const MessageHeader* peek() const {
    if (nextIn().number.load(std::memory_order_acquire) <= taken_) {
      drive();
      return nullptr;
    }
    // The sender may have read `taken`, and any locked instruction after discard() waits for it.
    prefetchForWriting(&in_.taken);
    return &nextIn().header;
  }
  const std::byte* peekFragment() const { return addressOf(asPeerSeesIt(nextIn().header.cell)); }
  void discard() {
    if (const Cell cell = nextIn().header.cell; cell != kNoCell) {
      const bool trades = trades_ && (cell & kBorrowedCell) == 0;
      in_.returned[taken_ % kMailboxSlots] =
          trades ? asPeerSeesIt(kept_.trade(asPeerSeesIt(cell))) : cell;
    }
    publish(in_.taken, ++taken_);
    // A credit costs a whole network message. One per half of the slots keeps the sender busy.
    if (taken_ % (kMailboxSlots / 2) == 0) forward(in_.taken);
  }
  // The awaited slot still has its number from the previous lap.
  WaitReason waitReasonForHeader() const {
    return waitReasonOn(nextIn().number, taken_ < kMailboxSlots ? 0 : taken_ + 1 - kMailboxSlots);
  }

  // The one-sided calls' counters. Until `count` signals have arrived, consuming returns a reason.
  void signal(int index);
  std::optional<WaitReason> consumeSignals(int index, uint64_t count);

  int peer() const { return peer_; }
  Distance& distance() { return distance_; }
  // Counts data whose way of moving depends on the distance, and measures that when it is due.
  void addTraffic(uint64_t bytes);

 private:
  friend class Mailboxes;

  static Cell asPeerSeesIt(Cell cell) { return cell ^ kPeersCell; }
  std::byte* addressOf(Cell cell) const {
    const size_t index = cell % kBorrowedCell;
    return firstCells_[cell / kPeersCell] + index / kCellsPerBlock * blockPitch_ +
           index % kCellsPerBlock * cellBytes_;
  }
  bool hasRoom(uint64_t spare) const { return posted_ - takenByPeer_ + spare < kMailboxSlots; }
  MailboxSlot& nextOut() const { return out_.slots[posted_ % kMailboxSlots]; }
  const MailboxSlot& nextIn() const { return in_.slots[taken_ % kMailboxSlots]; }

  void publish(Flag& flag, uint64_t value) const {
    flag.store(value, std::memory_order_release);
    ownFutex_.wake(style_);
  }
  WaitReason waitReasonOn(const Flag& flag, uint64_t seen) const {
    return {&flag, seen, &peerFutex_, style_};
  }
  void forward(const Flag& flag) const {
    if (network_ != nullptr) [[unlikely]] {
      forwardToPeer(flag);
    }
  }
  void drive() const {
    if (network_ != nullptr) [[unlikely]] {
      driveNetwork();
    }
  }

  void takeCredits();
  void takeArrivedCredits() { takeCreditsUpTo(out_.taken.load(std::memory_order_acquire)); }
  void takeCreditsUpTo(uint64_t taken);
  void putToPeer(const MailboxSlot& slot) const;
  void forwardToPeer(const Flag& flag) const;
  void driveNetwork() const;

  Mailboxes& mailboxes_;
  const Segment& segment_;
  const int peer_;
  const WaitStyle style_;
  Network* const network_;  // Null if the peer is on this host.
  Mailbox& out_;
  Mailbox& in_;
  WakeupFutex& ownFutex_;
  WakeupFutex& peerFutex_;
  const uint64_t cellBytes_;
  const uint64_t blockPitch_;
  const std::array<std::byte*, 2> firstCells_;  // Of this rank's pool, and of the peer's.

  uint64_t posted_ = 0;
  uint64_t takenByPeer_ = 0;  // As last read.
  uint64_t taken_ = 0;
  bool hasStaged_ = false;
  bool trades_ = false;  // Otherwise it borrows a cell for each fragment.
  int borrowed_ = 0;
  Cell drafted_ = kNoCell;
  uint64_t draftedBytes_ = 0;
  std::array<Cell, kMailboxSlots> lent_{};  // What each slot of `out_` was posted with.
  TradedCells kept_;
  Distance distance_;
  std::array<uint64_t, HCOMM_SIGNALS> signalsConsumed_{};
};

// Makes each Endpoint on first use, because its mailboxes take memory.
class Mailboxes {
 public:
  explicit Mailboxes(const Segment& segment)
      : segment_(segment), endpoints_(segment.ranks()), pool_(segment) {}

  uint64_t cellBytes() const { return segment_.layout().cellBytes(); }

  Endpoint& operator[](int peer) {
    std::unique_ptr<Endpoint>& endpoint = endpoints_[peer];
    if (!endpoint) [[unlikely]] {
      endpoint = std::make_unique<Endpoint>(*this, peer);
    }
    return *endpoint;
  }

 private:
  friend class Endpoint;

  Cell lendTo(Endpoint& borrower);
  void takeBack(Endpoint& borrower, Cell cell);

  const Segment& segment_;
  std::vector<std::unique_ptr<Endpoint>> endpoints_;
  CellPool pool_;
  std::vector<Endpoint*> borrowers_;
};

}  // namespace hcomm::transport
