// A rank's port: the part of the shared segment through which users' kernels reach that rank.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "device/ccu/die.h"
#include "transport/shm/segment.h"

namespace hcomm::ccu {

inline constexpr uint32_t kMostTokens = 1024;
inline constexpr uint32_t kChannelsPerPeer = 32;
inline constexpr uint32_t kCounters = kDies * kPerDie(Resource::kCounter);

constexpr uint32_t counterIndex(int die, uint32_t id) {
  return die * kPerDie(Resource::kCounter) + id;
}

// What one token grants. A mission counts its reference and then reads the token; the owner clears
// the token and then reads the counts. All four are sequentially consistent, so the mission backs
// off or the owner waits for it. The other fields change only while there is no token.
struct TokenEntry {
  static constexpr uint64_t kNoWindowOffset = UINT64_MAX;

  std::atomic<uint64_t> token;
  uint64_t start, bytes;  // At the owner's addresses.
  uint64_t windowOffset;  // Of `start`, if the range is in a window.
};

// The receiving end of a channel.
struct alignas(transport::kNoSharing) Inbox {
  static constexpr uint64_t bitsOf(uint32_t slot, uint16_t mask) {
    return uint64_t{mask} << 16 * slot;
  }

  // The peer sets bits with release, which publishes the variables and its finished transfers.
  // The owner clears them.
  transport::Flag notified;
  std::array<std::atomic<uint64_t>, kSlots> variables;
};

// After it come the inboxes, kChannelsPerPeer for each peer.
struct alignas(4 * kKiB) Port {
  struct alignas(transport::kNoSharing) Counter {
    transport::Flag total;  // Each addition's release publishes the write that it counts.
  };

  static Port& of(const transport::Segment& segment, int rank) {
    return *segment.at<Port>(segment.layout().port(rank));
  }
  // Must be called before this rank first touches `rank`'s port.
  static void reserve(const transport::Segment& segment, int rank) {
    segment.reserve(segment.layout().port(rank), sizeof(Port));
  }

  bool isReferenced(size_t token) const {
    return localRefs[token].load() != 0 || remoteRefs[token].load() != 0;
  }

  std::array<TokenEntry, kMostTokens> tokens;
  // For each token, the references held by this rank's missions and by its peers'. They lie apart,
  // so that a launch moves no cache line between cores. A decrement publishes the mission's writes.
  std::array<std::atomic<uint32_t>, kMostTokens> localRefs, remoteRefs;
  std::array<Counter, kCounters> counters;
  // A lock, which makes reductions into this rank's memory atomic: 1 more than its holder's rank.
  alignas(transport::kNoSharing) std::atomic<uint32_t> reducer;
};

// One end of a channel between two ranks. Both give the same tag; neither waits for the other.
class Channel {
 public:
  Channel(const transport::Segment& segment, int peer, uint32_t tag, const Amounts& limits,
          int die);

  int peer() const { return peer_; }
  int die() const { return grant_.die().index(); }
  Inbox& inbox() const { return inbox_; }
  Inbox& outbox() const { return outbox_; }
  // The register that a NotifyWait brings a variable slot into.
  Id registerOf(uint32_t slot) const {
    return kFirstSlot + kSlots * grant_.runs()(Resource::kChannel).first + slot;
  }
  // Brings every variable slot into its register.
  void receiveVariables();

 private:
  const int peer_;
  const Grant grant_;
  Inbox& inbox_;
  Inbox& outbox_;
  std::mutex receiving_;
};

}  // namespace hcomm::ccu
