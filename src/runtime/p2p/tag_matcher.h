// The protocol of sends and receives: matches them by tag, and moves their data through mailboxes.
//
// A message that is staged as one fragment is sent eagerly, and its send is then done. For any
// other the sender posts an RTS (request to send), which says how the data should move. Either the
// matching receive reads the sender's buffer itself and replies FIN. Or the RTS brings the first
// fragment, the receive replies CTS (clear to send), and the sender then streams the rest.
//
// Headers are handled in order. One that matches no receive goes to the unexpected queue, so that
// it can't block those behind it. That happens only when some transfer needs to see past it:
// otherwise a fast sender just runs out of slots.
//
// Any transfer's poll handles the headers of all. So of those that wait for the same thing, one
// polls and the rest are parked, and no step's cost depends much on how many are pending.
#pragma once

#include <array>
#include <boost/intrusive/set.hpp>
#include <map>
#include <utility>
#include <vector>

#include "device/wait_queue.h"
#include "ops/tuning.h"
#include "runtime/p2p/copier.h"
#include "runtime/p2p/message.h"
#include "transport/sync/mailboxes.h"

namespace hcomm::runtime {

// The result of one step of a p2p request. If neither field is set, step again at once.
struct Outcome {
  bool finished = false;
  std::optional<transport::WaitReason> waitReason;
};

// One thread uses it at a time.
class TagMatcher {
 public:
  using Key = std::pair<int64_t, int64_t>;

  // An eager message or an RTS that has arrived, but has not yet been delivered to a receive.
  struct UnexpectedMessage {
    int sender = 0;
    uint64_t serial = 0;
    transport::MessageHeader header{};
    std::vector<std::byte> data;
  };

  // One send or receive. enqueue() fixes its order, but its buffer is untouched until step().
  struct Transfer : boost::intrusive::set_base_hook<
                        boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
    enum class State : uint8_t {
      kUnposted,
      kSentRts,
      kStreaming,
      kUnmatched,
      kMatched,
      kReading,
      kMustSendCts,
      kMustSendFin,
      kCollecting,
      kFinished,
    };

    explicit Transfer(const Message& given) : message(given) {}

    Message message;  // A receive from any source learns its peer when it is matched.
    State state{};
    bool started = false;
    Algorithm algorithm = Algorithm::kOneShot;
    Key key;              // In the set that it is in.
    uint64_t serial = 0;  // Of a receive, in the order issued.
    uint64_t rts = 0;     // The sender's serial number for its RTS.
    uint64_t moved = 0;
    uint64_t fragmentBytes = 0, windowOffset = 0;  // Of a send.
    UnexpectedMessage incoming;
    device::WaitQueue::Entry waiting;
  };

  // An idle receiver waits while the first fragment is staged. One that is sending too does not,
  // and is best served by fragments as long as a cell.
  static constexpr uint64_t kMostOneWayBytes = 32 * kKiB;

  // What became of an attempt to complete a message without a Transfer.
  enum class Attempt : uint8_t { kDone, kNotArrived, kNeedsTransfer };

  TagMatcher(device::DeviceComm& devComm, transport::Mailboxes& mailboxes, Copier& copier,
             ops::Tuning tuning, std::optional<Algorithm> forced);

  // Completes an eager message if no transfer is ahead of it. Otherwise it changes nothing.
  Attempt attempt(const Message& message);
  static Algorithm eagerAlgorithm(uint64_t bytes) {
    return isInline(bytes) ? Algorithm::kInline : Algorithm::kOneShot;
  }

  void enqueue(Transfer& transfer);

  // Does a bounded amount of work.
  Outcome step(Transfer& transfer, device::Waker* waker);

 private:
  struct KeyOfTransfer {
    using type = Key;  // NOLINT(readability-identifier-naming): Boost's name.
    const Key& operator()(const Transfer& transfer) const { return transfer.key; }
  };
  // Equal keys stay in the order of insertion.
  using Transfers =
      boost::intrusive::multiset<Transfer, boost::intrusive::constant_time_size<false>,
                                 boost::intrusive::key_of_value<KeyOfTransfer>>;
  using UnexpectedMessages = std::multimap<Key, UnexpectedMessage>;

  struct Peer {
    Transfers unposted;  // By tag.
    device::WaitQueue forEarlierSend, forRoom, forRoomToStream, forHeader;
  };

  static void insert(Transfers& transfers, Transfer& transfer, Key key);
  static Transfer* firstIn(Transfers& transfers, Key key);
  device::WaitQueue& waitQueueOf(const Transfer& transfer);
  bool isNextToPost(const Transfer& send);
  UnexpectedMessages::iterator findUnexpected(const Message& receive);
  Transfer* findReceive(int sender, int tag);

  static bool isInline(uint64_t bytes) { return bytes <= sizeof(transport::MessageHeader::words); }
  static const std::byte* dataOf(const transport::Endpoint& endpoint,
                                 const transport::MessageHeader& header);
  // Whether it is eager whatever else is going on.
  bool isShort(const Message& message) const { return message.buffer.size() <= oneWayBytes_; }
  void record(const Message& message) const;

  Outcome post(Transfer& send);
  void chooseHowToMove(Transfer& send, transport::Endpoint& endpoint);
  void postEager(transport::Endpoint& endpoint, transport::MessageHeader& header,
                 const Message& message);
  void postRts(transport::Endpoint& endpoint, transport::MessageHeader& header, Transfer& send);
  Outcome stream(Transfer& send);
  void stage(transport::Endpoint& endpoint, Bytes fragment);

  void accept(Transfer& receive, int sender, const transport::MessageHeader& header,
              const std::byte* data);
  void collect(Transfer& receive, Bytes fragment);
  void read(Transfer& receive);
  bool readPiece(const Transfer& receive, std::span<std::byte> piece);
  Outcome reply(Transfer& receive);

  Outcome pollPeer(int peer);
  Outcome pollAll();
  void handle(int sender, const transport::MessageHeader& header);
  void handleIncoming(int sender, const transport::MessageHeader& header);
  bool streams(const Transfer& transfer) const {
    return transfer.message.buffer.size() >= tuning_.streamedFrom;
  }

  device::DeviceComm& devComm_;
  transport::Mailboxes& mailboxes_;
  Copier& copier_;
  transport::FlightRecorder& recorder_;
  const uint64_t oneWayBytes_;  // The longest fragment of a sender that is not receiving too.
  const ops::Tuning tuning_;
  const std::optional<Algorithm> forced_;
  std::vector<Peer> peers_;
  std::array<device::WaitQueue, 2> forAnyHeader_;  // By Message::ignoresDeaths.
  Transfers unmatched_;                            // By tag and peer.
  Transfers inProgress_;           // Sends after their RTS, receives after their CTS.
  UnexpectedMessages unexpected_;  // By tag and sender.
  uint64_t serial_ = 0;
  uint64_t rtsCount_ = 0;
  uint64_t handled_ = 0;
  int lastPolled_ = 0;
};

}  // namespace hcomm::runtime
