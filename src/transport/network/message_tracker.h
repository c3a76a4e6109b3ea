// Tracks the active messages in flight, and delivers each sender's in the order sent.
#pragma once

#include <map>
#include <optional>
#include <unordered_set>
#include <vector>

#include "core/error.h"
#include "transport/network/active_message.h"
#include "transport/network/net_plugin.h"
#include "transport/shm/segment.h"

namespace hcomm::transport {

// A shared memory that has a copy on each host. Number 0 is the segment.
struct MirroredRegion {
  std::span<std::byte> bytes;
  std::shared_ptr<const void> owner;
};

// One thread uses it at a time.
class MessageTracker final : public NetPlugin::Listener {
 public:
  // The state of a rank on another host. It changes only after that rank's earlier messages.
  struct PeerStatus {
    uint64_t delivered = 0;  // How many of its messages.
    bool failed = false;
    bool left = false;
    bool gone = false;      // It has left, exited or died.
    bool finished = false;  // It is gone, or has answered this rank's leaving.
  };

  struct Outgoing {
    int peer;
    std::string header;
    std::vector<iovec> ranges;
    std::shared_ptr<const void> owner;
  };

  explicit MessageTracker(const Segment& segment);

  std::map<uint32_t, MirroredRegion>& regions() { return regions_; }

  // Numbers and packs a message, and keeps it until sent() is called with the returned ticket.
  std::pair<const uint64_t, Outgoing>& track(int peer, ActiveMessage message);
  uint64_t nextTicket() const { return tickets_; }
  bool holdsFor(std::span<const int> peers, uint64_t beforeTicket) const;
  uint64_t bytesSent() const { return bytesSent_; }

  struct Answer {
    int peer;
    ActiveMessage::Kind kind;
  };
  // Delivers what has been received, and returns the replies to send.
  std::vector<Answer> deliver();
  // Marks the peers whose connections have broken as gone. Call it once the plugin is idle.
  void markLostAsGone();

  const PeerStatus& statusOf(int peer) const { return peers_[peer].status; }
  const std::optional<Error>& knownError() const { return knownError_; }
  void noteFailure(const Error& error) {
    if (!knownError_) knownError_ = error;
  }

  ReceiveTarget onHeader(std::string_view header, uint64_t bytes) noexcept override;
  void received(void* receipt) noexcept override;
  void sent(uint64_t ticket) noexcept override { outgoing_.erase(ticket); }
  void lost(int peer) noexcept override { lost_.push_back(peer); }

 private:
  struct Incoming {
    ActiveMessage message;
    MirroredRegion region;  // Empty if it isn't attached.
    std::vector<iovec> ranges;
    bool received = false;
  };

  struct Peer {
    PeerStatus status;
    uint64_t sent = 0;
    std::map<uint64_t, Incoming> incoming;  // By sequence.
  };

  void resolveRanges(Incoming& incoming, uint64_t bytes);
  std::byte* addressOf(const Incoming& incoming, uint64_t offset, uint64_t bytes);
  void apply(const Incoming& incoming, std::vector<Answer>& answers);
  void markGone(int peer);

  const Segment& segment_;
  const uint64_t key_;
  std::map<uint32_t, MirroredRegion> regions_;
  std::unordered_set<uint64_t> blocksWithPages_;  // Of the segment.
  std::vector<Peer> peers_;
  std::vector<int> ready_, lost_;          // The peers that deliver() must look at.
  std::map<uint64_t, Outgoing> outgoing_;  // By ticket.
  uint64_t tickets_ = 0;
  uint64_t bytesSent_ = 0;
  std::optional<Error> knownError_;
};

}  // namespace hcomm::transport
