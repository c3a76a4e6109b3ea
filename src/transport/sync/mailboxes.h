// One rank's ends of the p2p mailboxes. It never waits, and one thread uses it at a time.
#pragma once

#include <vector>

#include "transport/shm/segment.h"

namespace hcomm::transport {

class Mailboxes {
 public:
  explicit Mailboxes(const Segment& segment) : segment_(segment), peers_(segment.ranks()) {}

  uint64_t fragmentBytes() const { return segment_.layout().fragmentBytes(); }

  // To send: get the next header (null if no slot is free), fill it and its fragment, and post.
  MessageHeader* draft(int peer);
  std::byte* draftFragment(int peer);
  void post(int peer);
  WaitReason waitReasonForRoom(int peer) const;

  // To receive: read the oldest header (null if none) and its fragment, then free the slot.
  const MessageHeader* peek(int peer);
  const std::byte* peekFragment(int peer) const;
  void discard(int peer);
  WaitReason waitReasonForHeader(int peer) const;

  // The one-sided calls' counters. Until `count` signals have arrived, consuming returns a reason.
  void signal(int peer, int index);
  std::optional<WaitReason> consumeSignals(int peer, int index, uint64_t count);

 private:
  struct Peer {
    Mailbox* out = nullptr;  // Null until they have pages.
    Mailbox* in = nullptr;
    bool fragmentsHavePages = false;
    bool draftHasFragment = false;
    uint64_t posted = 0;
    uint64_t takenByPeer = 0;  // As last read.
    uint64_t taken = 0;
    std::array<uint64_t, HCOMM_SIGNALS> signalsConsumed{};
  };

  Peer& connected(int peer) {
    Peer& state = peers_[peer];
    if (state.out == nullptr) [[unlikely]] {
      connect(peer);
    }
    return state;
  }
  void connect(int peer);
  void publish(Flag& flag, uint64_t value) const;
  void forward(int peer, const Flag& flag) const;
  void drive(int peer) const;
  WaitReason waitReasonOn(int peer, const Flag& flag, uint64_t seen) const;

  const Segment& segment_;
  std::vector<Peer> peers_;
};

}  // namespace hcomm::transport
