// The whole of a communicator's shared segment.
//
//   status | half 0 | half 1 | pair half | Mailbox x ranks x ranks | cells | port x ranks |
//   relays
//
//   status:  SegmentInfo | Control | RankState x ranks | ProcessInfo x ranks
//   half:    Header x ranks | stage x ranks
//   pair half: only for two ranks, which use only its stages. See PairStaging.
//   cells:   every rank's first block of cells | every rank's second block | ...
//
// Calls use the two buffer halves in turn. A rank opens a call only after it has seen every peer
// open the previous one, so all have finished the call before that, whose half is therefore free.
// No algorithm has to know which one ran before it.
#pragma once

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/units.h"
#include "plan/plan.h"
#include "plan/relay_layout.h"
#include "transport/shm/flight_recorder.h"
#include "transport/status/records.h"
#include "transport/sync/wait.h"

namespace hcomm::transport {

// Changes with anything that two ranks must agree on: this layout, the Plans, the bootstrap.
inline constexpr uint32_t kProtocolVersion = 8;

// Two cache lines, because processors fetch them in pairs.
inline constexpr size_t kNoSharing = 2 * kCacheLine;

struct alignas(kNoSharing) Control {
  // One more than the first rank to fail. Its release publishes that rank's `fault`.
  std::atomic<uint32_t> firstFailed;
  // The flag of the latest round before which a rank failed to pull. That flag publishes it.
  std::atomic<uint64_t> pullFailedBefore;
};

struct Fault {
  hcommResult_t result;  // For the peers to return.
  std::array<char, 1660> text;
};

struct alignas(kNoSharing) RankState {
  WakeupFutex futex;
  // Set by a rank that destroys the communicator. Its release follows that rank's last flag.
  std::atomic<bool> left;
  std::atomic<bool> failed;  // Its release follows that of `firstFailed`.
  std::atomic<int> cpu;   // Where it last waited, if ranks share cores. Relaxed: it is only advice.
  std::atomic<bool> far;  // Rank 0's, for CollectiveFlags::isFar(). Likewise relaxed.

  // Marks that the rank may be writing into its peers' memory: see peer_writes.h. Clearing a mark
  // publishes those writes.
  alignas(kNoSharing) std::atomic<bool> writing;  // In a collective.
  std::atomic<uint32_t> puttingTo;                // One more than the target of a put.
  std::atomic<uint32_t> runningKernels;           // Users' CCU kernels.
  iovec privateWrite;                             // The remote range of a process_vm_writev.

  // Grows while the rank takes in data from other hosts. Relaxed: it publishes nothing.
  std::atomic<uint64_t> heartbeat;
  alignas(kNoSharing) YieldMark yielding;
  alignas(kNoSharing) FlightRecorder recorder;
  alignas(kNoSharing) RankWaits waits;
  Fault fault;
};

struct alignas(kNoSharing) Header {
  Flag flag;                        // The call's number, and how many times the rank has signalled.
  std::atomic<uint64_t> signature;  // Published by the flag. Atomic for the sake of diagnostics.
  std::array<std::byte, plan::kInlineBytes + kWord> payload;
};
static_assert(offsetof(Header, payload) + plan::kInlineBytes == kCacheLine);

inline constexpr size_t kMailboxSlots = 8;

// Room for one fragment of a message: an index into one rank's pool, with these two bits.
using Cell = uint16_t;
inline constexpr Cell kPeersCell = 1 << 15;     // It is from the pool of the pair's other rank.
inline constexpr Cell kBorrowedCell = 1 << 14;  // It goes back to the pool, and is never traded.
inline constexpr Cell kNoCell = UINT16_MAX;
inline constexpr size_t kCellsPerBlock = kMailboxSlots;
static_assert(HCOMM_MAX_RANKS * kCellsPerBlock < kBorrowedCell);

struct MessageHeader {
  uint8_t kind;
  uint8_t firstKiB;  // If not 0, only so much of the fragment was staged before the header.
  Cell cell;         // As the sender numbers it.
  int32_t tag;
  uint64_t bytes;
  std::array<uint64_t, 5> words;  // A tiny message, or what the kind needs.
};

struct alignas(kNoSharing) MailboxSlot {
  Flag number;  // Counts from 1 in each mailbox. It publishes the header and its cell.
  MessageHeader header;
  Flag staged;  // With `firstKiB`: how many bytes of the fragment are there. It publishes them.
};
static_assert(offsetof(MailboxSlot, staged) == kCacheLine);

// A queue from one rank to one other, or to itself. At 64 bits, its counts never wrap.
struct Mailbox {
  std::array<MailboxSlot, kMailboxSlots> slots;
  alignas(kNoSharing) Flag taken;  // The receiver's. It publishes that those slots are free.
  std::array<Cell, kMailboxSlots> returned;  // What the sender gets for each slot's cell.
  alignas(kNoSharing) std::array<Flag, HCOMM_SIGNALS> signals;  // Each publishes what was put.
};

inline constexpr uint64_t kShortCellBytes = 32 * kKiB;

// A few ranks have few peers to keep cells for, and so can afford longer ones.
constexpr uint64_t cellBytesFor(int ranks, uint64_t stageBytes) {
  const uint64_t most = std::max(kShortCellBytes, 512 * kKiB / std::max(ranks, 2));
  return std::bit_floor(std::clamp(stageBytes / ranks / kMailboxSlots, kKiB, most));
}

class Layout {
 public:
  // However little staging was asked for, each rank's slots get a few cache lines.
  Layout(int ranks, uint64_t stagingBytes)
      : ranks_(ranks),
        stageBytes_(roundUp(std::max<uint64_t>(stagingBytes / 2, ranks * 256), kAlignment)),
        cellBytes_(cellBytesFor(ranks, stageBytes_)),
        relays_(ranks, stageBytes_) {}

  static constexpr uint64_t kInfo = 0;
  static constexpr uint64_t kControl = roundUp(sizeof(SegmentInfo), kNoSharing);
  static uint64_t rankState(int rank) {
    return kControl + sizeof(Control) + rank * sizeof(RankState);
  }
  static uint64_t processes(int ranks) { return rankState(ranks); }
  static uint64_t statusBytes(int ranks) { return processes(ranks) + ranks * sizeof(ProcessInfo); }

  uint64_t bufferHalf(uint32_t magic) const { return firstHalf() + (magic & 1) * halfBytes(); }
  uint64_t pairHalf() const { return firstHalf() + 2 * halfBytes(); }
  // In square tiles, so that a rank's row and its column both need few page tables.
  uint64_t mailbox(int from, int to) const {
    const uint64_t tile = from / tileSide() * tilesPerSide() + to / tileSide();
    const uint64_t index = (tile * tileSide() + from % tileSide()) * tileSide() + to % tileSide();
    return firstMailbox() + index * mailboxPitch();
  }
  // A rank's pool has a block for each rank, but takes memory only for those that it has needed.
  uint64_t cellBlock(int rank, int block) const {
    const uint64_t side = tilesPerSide() * tileSide();
    return firstMailbox() + roundUp(side * side * mailboxPitch(), kAlignment) +
           (block * ranks_ + rank) * cellBlockBytes();
  }
  uint64_t cellBlockBytes() const { return kCellsPerBlock * cellBytes_; }
  // What users' CCU kernels reach a rank through. See device/ccu/port.h.
  uint64_t port(int rank) const { return cellBlock(0, ranks_) + rank * portBytes(); }
  uint64_t portBytes() const { return 17 * kAlignment + ranks_ * kAlignment; }
  uint64_t firstRelay() const { return port(ranks_); }
  const RelayLayout& relays() const { return relays_; }
  uint64_t totalBytes() const { return firstRelay() + relays_.totalBytes(); }

  // The rank that owns a byte of a buffer half, or of what follows. A mailbox is its receiver's. A
  // cell passes from rank to rank, and so has none.
  std::optional<int> ownerOf(uint64_t offset) const {
    if (offset >= firstRelay()) return (offset - firstRelay()) / relays_.partBytes();
    if (offset >= port(0)) return (offset - port(0)) / portBytes();
    if (offset >= cellBlock(0, 0)) return std::nullopt;
    if (offset >= firstMailbox()) {
      const uint64_t index = (offset - firstMailbox()) / mailboxPitch();
      return index / tileSide() / tileSide() % tilesPerSide() * tileSide() + index % tileSide();
    }
    const uint64_t inHalf = (offset - firstHalf()) % halfBytes();
    return inHalf >= stage(0) ? (inHalf - stage(0)) / stageBytes_ : inHalf / sizeof(Header);
  }

  // Offsets from the start of a buffer half.
  static uint64_t header(int rank) { return rank * sizeof(Header); }
  static uint64_t payload(int rank) { return header(rank) + offsetof(Header, payload); }
  uint64_t stage(int rank) const {
    return roundUp(header(ranks_), kAlignment) + rank * stageBytes_;
  }

  uint64_t stageBytes() const { return stageBytes_; }
  uint64_t cellBytes() const { return cellBytes_; }
  uint64_t halfBytes() const { return stage(ranks_); }

 private:
  static constexpr uint64_t kAlignment = 4 * kKiB;
  static_assert(sizeof(Mailbox) <= kAlignment);
  static constexpr int kLargestTile = 32;

  uint64_t firstHalf() const { return roundUp(statusBytes(ranks_), kAlignment); }
  uint64_t firstMailbox() const { return firstHalf() + (ranks_ == 2 ? 3 : 2) * halfBytes(); }
  uint64_t tileSide() const { return std::min(ranks_, kLargestTile); }
  uint64_t tilesPerSide() const { return ceilDiv(ranks_, tileSide()); }
  // While they are few, each has a page, within which processors prefetch.
  uint64_t mailboxPitch() const { return ranks_ <= kLargestTile ? kAlignment : sizeof(Mailbox); }

  int ranks_;
  uint64_t stageBytes_;
  uint64_t cellBytes_;
  RelayLayout relays_;
};

}  // namespace hcomm::transport
