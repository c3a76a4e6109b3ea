// The protocol of sends and receives: matches them by tag, and moves their data through mailboxes.
//
// A message that fits in one fragment is sent eagerly, and its send is then done. For a longer one
// the sender posts an RTS (request to send). The matching receive either reads the sender's buffer
// itself and replies FIN, or replies CTS (clear to send), and the sender then streams fragments.
//
// Headers are handled in order. One that matches no receive goes to the unexpected queue, so that
// it can't block those behind it. That happens only when some transfer needs to see past it:
// otherwise a fast sender just runs out of slots.
#pragma once

#include <boost/intrusive/list.hpp>
#include <list>
#include <vector>

#include "ops/tuning.h"
#include "runtime/p2p/copier.h"
#include "runtime/rebinder.h"
#include "transport/sync/mailboxes.h"

namespace hcomm::runtime {

struct Message {
  Message rebound(const Rebinder& rebinder) const {
    return {sending, rebinder(buffer), peer, tag, source};
  }

  bool sending = false;
  std::span<std::byte> buffer;  // Never written by a send.
  int peer = 0;                 // Or HCOMM_ANY_SOURCE.
  int tag = 0;
  int* source = nullptr;
};

// The result of one step of a p2p request. If neither field is set, step again at once.
struct Outcome {
  bool finished = false;
  std::optional<transport::WaitReason> waitReason;
};

// One thread uses it at a time.
class TagMatcher {
 public:
  // An eager message or an RTS that has arrived, but has not yet been delivered to a receive.
  struct UnexpectedMessage {
    int sender = 0;
    transport::MessageHeader header{};
    std::vector<std::byte> data;
  };

  // One send or receive. enqueue() fixes its order, but its buffer is untouched until step().
  struct Transfer : boost::intrusive::list_base_hook<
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
    uint64_t rts = 0;  // The sender's serial number for its RTS.
    uint64_t moved = 0;
    UnexpectedMessage incoming;
  };

  TagMatcher(device::DeviceComm& devComm, transport::Mailboxes& mailboxes, Copier& copier,
             ops::Tuning tuning, std::optional<Algorithm> forced);

  void enqueue(Transfer& transfer);

  // Does a bounded amount of work.
  Outcome step(Transfer& transfer);

 private:
  using Transfers = boost::intrusive::list<Transfer, boost::intrusive::constant_time_size<false>>;

  Outcome post(Transfer& send);
  Outcome stream(Transfer& send);
  Outcome pollPeer(int peer);
  Outcome pollAll();
  void accept(Transfer& receive);
  Algorithm choose(const UnexpectedMessage& rts) const;
  void read(Transfer& receive);
  bool readPiece(const Transfer& receive, std::span<std::byte> piece);
  Outcome reply(Transfer& receive);

  void handle(int sender, const transport::MessageHeader& header);
  void handleIncoming(int sender, const transport::MessageHeader& header);
  void confirmMatch(Transfer& receive, int sender, const transport::MessageHeader& header) const;
  Transfer& inProgress(bool sending, int peer, uint64_t rts);
  bool streams(const Transfer& transfer) const {
    return transfer.message.buffer.size() >= tuning_.streamedFrom;
  }

  device::DeviceComm& devComm_;
  transport::Mailboxes& mailboxes_;
  Copier& copier_;
  const ops::Tuning tuning_;
  const std::optional<Algorithm> forced_;
  std::vector<Transfers> unposted_;          // For each peer, in the order issued.
  Transfers unmatched_;                      // In the order issued.
  Transfers inProgress_;                     // Sends after their RTS, receives after their CTS.
  std::list<UnexpectedMessage> unexpected_;  // In the order of arrival.
  uint64_t rtsCount_ = 0;
  uint64_t handled_ = 0;
  int lastPolled_ = 0;
};

}  // namespace hcomm::runtime
