// One rank's connection to the ranks on other hosts.
//
// Every host has a whole copy of the communicator's shared memory. The parts that belong to distant
// ranks (those on other hosts) are mirrors. A rank writes its own part as it would on one host,
// puts the ranges that another host needs, and then forwards its flag. The receiver updates the
// mirror and wakes the sender's futex there, so readers treat local and distant ranks alike.
#pragma once

#include <atomic>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

#include "transport/bootstrap/bootstrap.h"
#include "transport/network/message_tracker.h"

namespace hcomm::transport {

// Thread-safe. Whichever thread is waiting makes the network progress. When none has seen a message
// for a while, a background thread does, since a peer's call may depend on it.
class Network {
 public:
  // Collective. Returns once this rank has heard from each distant one.
  Network(const Segment& segment, Bootstrap& bootstrap, const std::string& devices);
  ~Network();

  // The region's pages must be reserved. Messages for a region that isn't attached are dropped.
  void attach(uint32_t number, MirroredRegion region);
  void detach(uint32_t number);

  // The range must stay as it is until it has been sent.
  void put(int peer, std::span<const std::byte> range);
  // Stores these words' current values on the peer's host, in order, after all earlier puts.
  void forward(int peer, std::initializer_list<const Flag*> words);

  // A call waits for what it has forwarded to be sent, before it returns to a user who may exit.
  uint64_t nextTicket();
  bool hasSent(std::span<const int> peers, uint64_t beforeTicket);

  // Delivers the messages that have arrived. The result changes whenever there was any progress.
  // It belongs in the caller's WaitReason, because the background thread pauses after each change.
  uint64_t progress();
  uint64_t lastProgress() const { return lastProgress_.load(std::memory_order_relaxed); }

  void broadcastFailure(const Error& error);
  // The first failure that a distant rank has reported, or that the network has had.
  std::optional<Error> knownError();
  MessageTracker::PeerStatus statusOf(int peer);

  // Pings every rank, whose network thread answers even outside a call. Returns each rank's count
  // of signs of life so far.
  std::vector<uint64_t> probe();
  // The ranks whose counts have not changed since that probe, although they have not gone.
  std::vector<int> silentSince(std::span<const uint64_t> signs);

  // Tells the peers, waits briefly for them to receive what is in flight, and closes the plugin.
  void leave(ActiveMessage::Kind how = ActiveMessage::Kind::kLeaving);

  uint64_t bytesSent();

 private:
  void connect(Bootstrap& bootstrap);
  void awaitPeers(std::vector<int> peers, const std::function<bool(int peer)>& isReady,
                  const BootstrapTimeout& timeout);
  void startServer();
  void stopServer();
  void serve();

  // With the lock held.
  void drive();
  uint64_t signsOfLife(int peer) const;
  ActiveMessage& draftFor(int peer, const void* address);
  void send(int peer, ActiveMessage message);
  void sendDraft(int peer) { send(peer, std::exchange(drafts_[peer], {})); }

  const Segment& segment_;
  std::vector<int> remote_;

  std::mutex mutex_;
  MessageTracker tracker_;
  std::unique_ptr<NetPlugin> plugin_;  // Null once this rank has left.
  std::vector<ActiveMessage> drafts_;  // By peer: the puts that have not been sent yet.
  uint64_t movements_ = 0;
  std::atomic<uint64_t> lastProgress_ = 0;  // Only paces waits, and so is relaxed.

  std::once_flag left_;
  // Both are only hints to the thread, and so are relaxed.
  std::atomic<Clock::time_point> callersDriveUntil_;
  std::atomic<bool> stopping_ = false;
  std::thread server_;
};

}  // namespace hcomm::transport
