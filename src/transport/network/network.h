// One rank's connection to the ranks on other hosts.
//
// Every host has a whole copy of the communicator's shared memory, in which the parts of distant
// ranks are mirrors. A rank writes its own part as it would on one host, ships the ranges that
// another host needs, and then forwards its flag. The receiver updates the mirror and rings the
// sender's bell there. So whoever reads a flag or staged data cannot tell where it came from.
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

// Any thread may call any of it. Whichever waits drives the network. A thread of its own does so
// when nobody has for a while, since a peer's call may need that.
class Network {
 public:
  // Collective. Returns once this rank has heard from each distant one.
  Network(const Segment& segment, Bootstrap& bootstrap);
  ~Network();

  // Its pages must have been reserved. Parcels for a space that isn't attached are dropped.
  void attach(uint32_t number, MirroredRegion region);
  void detach(uint32_t number);

  // The range must stay as it is until it has been sent.
  void put(int peer, std::span<const std::byte> range);
  // Gives the peer's host these words' present values, in order, after all that has been shipped.
  void forward(int peer, std::initializer_list<const Flag*> words);

  // A call waits for what it has forwarded to be sent, before it returns to a user who may exit.
  uint64_t nextTicket();
  bool hasSent(std::span<const int> peers, uint64_t beforeTicket);

  // Delivers what has come. The result changes whenever anything has moved.
  uint64_t progress();

  void tellOfFailure(const Error& error);
  // The first failure that a distant rank has told of, or that the network has had.
  std::optional<Error> knownError();
  MessageTracker::PeerStatus statusOf(int peer);

  // Asks every rank for a sign of life, which its network's thread gives even outside a call.
  // Returns how many each has given so far.
  std::vector<uint64_t> probe();
  // The ranks that have given none since, although they have not gone.
  std::vector<int> silentSince(std::span<const uint64_t> signs);

  // Tells the peers, gives them a moment to take what is under way, and then does nothing more.
  void leave(ActiveMessage::Kind how = ActiveMessage::Kind::kLeaving);

  uint64_t bytesSent();

 private:
  void connect(Bootstrap& bootstrap);
  void awaitPeers(std::vector<int> peers, const std::function<bool(int peer)>& isReady,
                  const BootstrapTimeout& bootstrapTimeout);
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
  std::vector<int> distant_;

  std::mutex mutex_;
  MessageTracker tracker_;
  std::unique_ptr<NetPlugin> plugin_;  // Null once this rank has left.
  std::vector<ActiveMessage> drafts_;  // By peer: what has been shipped, but not sent.
  uint64_t movements_ = 0;

  std::once_flag left_;
  // Both are only hints to the thread, and so are relaxed.
  std::atomic<bool> driven_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread server_;
};

}  // namespace hcomm::transport
