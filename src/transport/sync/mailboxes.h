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
  // A receiver that is waiting has taken the next header's line. This starts to take it back.
  void prefetchDraft() const { prefetchForWriting(&nextOut()); }
  Draft draftFragment(uint64_t bytes);
  void post() {
    postHeader(0);
    prepareNextPost();
  }
  // Instead of post(), to a peer on this host: the header goes once the fragment's first `bytes`,
  // which are whole KiB, are staged. The receiver can copy those while more are staged and
  // announced with extend(), up to the drafted length.
  void postPart(uint64_t bytes) {
    nextOut().staged.store(bytes, std::memory_order_relaxed);
    postHeader(bytes / kKiB);
  }
  void extend(uint64_t bytes) {
    publish(out_.slots[(posted_ - 1) % kMailboxSlots].staged, bytes);
    if (bytes == draftedBytes_) prepareNextPost();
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
  // If the header has `firstKiB`, its fragment may be read only this far.
  uint64_t peekStagedBytes() const { return nextIn().staged.load(std::memory_order_acquire); }
  WaitReason waitReasonForMoreThan(uint64_t staged) const {
    return waitReasonOn(nextIn().staged, staged);
  }
  // Whether the oldest header's cell will stay this rank's after discard(), and be its next
  // draft's.
  bool keepsFragment() const { return tradesFor(nextIn().header.cell) && !kept_.empty(); }
  // Starts to fetch a short fragment along with its header. Two ranks that take turns use one or
  // two cells in turn, so it is likely to be where the fragment before last was.
  void prefetchFragment(uint64_t bytes) const {
    if (bytes > 4 * kKiB) return;
    for (uint64_t line = 0; line < std::min(bytes, kKiB); line += kCacheLine) {
      prefetchForReading(addressOf(lastRead_[0]) + line);
    }
  }
  void discard() {
    if (const Cell cell = nextIn().header.cell; cell != kNoCell) {
      lastRead_ = {lastRead_[1], asPeerSeesIt(cell)};
      in_.returned[taken_ % kMailboxSlots] =
          tradesFor(cell) ? asPeerSeesIt(kept_.trade(asPeerSeesIt(cell))) : cell;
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
  // Whether the peer runs at the same time as this rank, and sees its stores.
  bool isOnAnotherCore() const { return isOnAnotherCore_; }
  Distance& distance() { return distance_; }
  // Counts data whose way of moving depends on the distance, and measures that when it is due.
  // Ranks that share cores have one too, since the scheduler seldom moves a rank that only yields.
  void addTraffic(uint64_t bytes) {
    if (!isOtherLocalRank_) return;
    distance_.addTraffic(bytes);
    if (distance_.wantsSample()) [[unlikely]] {
      sampleDistance();
    }
  }

 private:
  friend class Mailboxes;

  static Cell asPeerSeesIt(Cell cell) { return cell ^ kPeersCell; }
  std::byte* addressOf(Cell cell) const {
    const size_t index = cell % kBorrowedCell;
    return firstCells_[cell / kPeersCell] + index / kCellsPerBlock * blockPitch_ +
           index % kCellsPerBlock * cellBytes_;
  }
  bool tradesFor(Cell cell) const { return trades_ && (cell & kBorrowedCell) == 0; }
  bool hasRoom(uint64_t spare) const { return posted_ - takenByPeer_ + spare < kMailboxSlots; }
  MailboxSlot& nextOut() const { return out_.slots[posted_ % kMailboxSlots]; }
  const MailboxSlot& nextIn() const { return in_.slots[taken_ % kMailboxSlots]; }

  void postHeader(uint8_t firstKiB) {
    MailboxSlot& slot = nextOut();
    slot.header.firstKiB = firstKiB;
    slot.header.cell = lent_[posted_ % kMailboxSlots] = std::exchange(drafted_, kNoCell);
    if (network_ != nullptr) [[unlikely]] {
      putToPeer(slot);
    }
    publish(slot.number, ++posted_);
    forward(slot.number);
  }
  // While the header is on its way, so that the next one waits for none of this.
  void prepareNextPost() {
    addTraffic(Distance::kTrafficPerCall);
    if (!hasRoom(kMailboxSlots / 2)) takeCredits();
    if (hasRoom(0)) prefetchDraft();
  }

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

  void reserveWhole(Cell cell);
  void sampleDistance();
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
  const bool isOtherLocalRank_;
  const bool isOnAnotherCore_;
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
  std::array<Cell, 2> lastRead_{};          // The older first.
  TradedCells kept_;
  // Which traded cells, of this rank's block and of the peer's, it has reserved in full.
  std::array<std::array<bool, kCellsPerBlock>, 2> isWhole_{};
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
