// The protocol of sends and receives: matches them by tag, and moves their data through mailboxes.
//
// A message that is staged as one fragment is sent eagerly, and its send is then done. For any
// other the sender posts an RTS (request to send), which says how the data should move. Either the
// matching receive reads the sender's buffer itself and replies FIN. Or the RTS brings the first
// fragment, the receive replies CTS (clear to send), and the sender then streams the rest.
//
// If the receiver may be idle, a fragment's header goes ahead of most of its data, so that the two
// ranks copy at the same time.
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

  // How a send's data moves.
  struct Route {
    bool isEager(const Message& send) const {
      return (algorithm == Algorithm::kInline || algorithm == Algorithm::kOneShot) &&
             fragmentBytes >= send.buffer.size();
    }

    Algorithm algorithm = Algorithm::kOneShot;
    bool inPieces = false;  // Each fragment is announced a piece at a time.
    uint64_t fragmentBytes = 0, windowOffset = 0;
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
    Route route;          // Of a receive, only the algorithm.
    Key key;              // In the set that it is in.
    uint64_t serial = 0;  // Of a receive, in the order issued.
    uint64_t rts = 0;     // The sender's serial number for its RTS.
    uint64_t moved = 0;
    UnexpectedMessage incoming;
    device::WaitQueue::Entry waiting;
  };

  // Up to this length, a message that fits a cell is eager whatever else is going on.
  static constexpr uint64_t kMostShortBytes = 32 * kKiB;

  // What became of an attempt to complete a message without a Transfer.
  enum class Attempt : uint8_t { kDone, kNotArrived, kNeedsTransfer };

  TagMatcher(device::DeviceComm& devComm, transport::Mailboxes& mailboxes, Copier& copier,
             ops::Tuning tuning, std::optional<Algorithm> forced);

  // These complete an eager message if no transfer is ahead of it. Otherwise they change nothing,
  // except perhaps the receive's buffer.
  Attempt attemptSend(const Message& send, bool alsoReceives);
  Attempt attemptReceive(const Message& receive);
  static Algorithm eagerAlgorithm(uint64_t bytes) {
    return isInline(bytes) ? Algorithm::kInline : Algorithm::kOneShot;
  }

  void enqueue(Transfer& transfer);

  // Does a bounded amount of work.
  Outcome step(Transfer& transfer, device::Waker* waker);

 private:
  using State = Transfer::State;
  using Endpoint = transport::Endpoint;
  using MessageHeader = transport::MessageHeader;

  enum Kind : uint8_t { kEager, kRts, kCts, kFin, kFragment };

  // Indices into a header's words. Every header but an eager one starts with the RTS's number and
  // the algorithm that moves the data. An RTS then says where the sender's buffer lies, and how
  // much of it comes with the RTS.
  enum Word : uint8_t { kNumber, kAlgorithm, kAddress, kWindowOffset, kStagedBytes };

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
    uint64_t collected = 0;  // Of the oldest header's fragment, while it is still being staged.
  };

  static bool isInline(uint64_t bytes) { return bytes <= sizeof(MessageHeader::words); }
  // An eager message has no RTS, and the numbers of those start at 1.
  static uint64_t numberOf(const MessageHeader& header) {
    return header.kind == kEager ? 0 : header.words[kNumber];
  }
  // The data that comes with a header.
  static uint64_t bytesWith(const MessageHeader& header) {
    return header.kind == kRts ? header.words[kStagedBytes] : header.bytes;
  }
  static const std::byte* dataOf(const Endpoint& endpoint, const MessageHeader& header) {
    return header.cell == transport::kNoCell
               ? reinterpret_cast<const std::byte*>(header.words.data())
               : endpoint.peekFragment();
  }

  static Key keyInProgress(bool sending, int peer, uint64_t rts) {
    return {2 * peer + (sending ? 1 : 0), rts};
  }
  static void insert(Transfers& transfers, Transfer& transfer, Key key);
  static Transfer* firstIn(Transfers& transfers, Key key);
  static void finish(Transfer& transfer) {
    transfer.unlink();
    transfer.state = State::kFinished;
  }
  Transfer* firstInProgress(bool sending, int peer);
  device::WaitQueue& waitQueueOf(const Transfer& transfer);
  UnexpectedMessages::iterator findUnexpected(const Message& receive);
  Transfer* findReceive(int sender, int tag);

  Outcome pollPeer(int peer);
  Outcome pollAll();
  bool mayHandleEarly(int sender, const MessageHeader& header);
  void handleIncoming(int sender, const MessageHeader& header, Bytes data);
  void handleForTransfer(int sender, const MessageHeader& header, Bytes data);

  // In tag_matcher_send.cpp.
  bool isNextToPost(const Transfer& send);
  Route routeOf(const Message& send, Endpoint& endpoint, bool alsoReceives) const;
  Route routeOfLong(const Message& send, Endpoint& endpoint, bool alsoReceives) const;
  void postFragment(Endpoint& endpoint, Bytes fragment, bool inPieces,
                    std::invocable auto fillHeader);
  void postEager(Endpoint& endpoint, MessageHeader& header, const Message& send, bool inPieces);
  Outcome post(Transfer& send);
  void postRts(Endpoint& endpoint, MessageHeader& header, Transfer& send);
  Outcome stream(Transfer& send);
  bool collectAndRefill(Endpoint& endpoint, const MessageHeader& header);

  // In tag_matcher_receive.cpp.
  bool copyInPieces(const Endpoint& endpoint, const MessageHeader& header,
                    std::span<std::byte> buffer);
  void accept(Transfer& receive, int sender, const MessageHeader& header, Bytes data);
  void collect(Transfer& receive, Bytes data);
  void read(Transfer& receive);
  bool readPiece(const Transfer& receive, std::span<std::byte> piece);
  Outcome reply(Transfer& receive);

  void record(const Message& message) const {
    recorder_.noteMessage(message.sending, message.peer, message.buffer.size());
  }
  bool streams(const Transfer& transfer) const {
    return transfer.message.buffer.size() >= tuning_.streamedExchangeFrom;
  }

  device::DeviceComm& devComm_;
  transport::Mailboxes& mailboxes_;
  Copier& copier_;
  transport::FlightRecorder& recorder_;
  const uint64_t cellBytes_;
  const ops::Tuning tuning_;
  const std::optional<Algorithm> forced_;
  std::vector<Peer> peers_;
  std::array<device::WaitQueue, 2> forAnyHeader_;  // By Message::ignoresDeaths.
  Transfers unmatched_;                            // By tag and peer.
  Transfers inProgress_;           // Sends after their RTS, and receives that collect.
  UnexpectedMessages unexpected_;  // By tag and sender.
  uint64_t serial_ = 0;
  uint64_t rtsCount_ = 0;
  uint64_t handled_ = 0;
  int lastPolled_ = 0;
};

}  // namespace hcomm::runtime
