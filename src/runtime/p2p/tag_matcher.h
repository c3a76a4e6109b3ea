// The protocol of sends and receives: matches them, and carries their data through the mailboxes.
//
// A message that fits one fragment is posted whole, and its send is then done. A longer one is
// offered. Once a receive has claimed the offer, it either reads the sender's buffer itself and
// replies Taken, or replies Grant, after which the sender streams the fragments.
//
// Letters are handled in order. One that nothing claims yet is set aside, so it can't block those
// behind it, but only when some transfer needs to see past it: otherwise a fast sender just runs
// out of slots.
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

// What one step of pairwise work came to. With neither field set, there is more to do at once.
struct Outcome {
  bool finished = false;
  std::optional<transport::WaitReason> waitReason;
};

// One thread uses it at a time.
class TagMatcher {
 public:
  // A whole message or an offer, as its receiver holds it.
  struct UnexpectedMessage {
    int sender = 0;
    transport::MessageHeader messageHeader{};
    std::vector<std::byte> data;
  };

  // One send or receive. It takes its place in the order when it is enrolled, but its buffer is
  // left alone until it is first stepped.
  struct Transfer : boost::intrusive::list_base_hook<
                        boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
    enum class State : uint8_t {
      kUnposted,
      kOffered,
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
    uint64_t rts = 0;  // The sender's number for it.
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
  Outcome listen(int peer);
  Outcome listenToAll();
  void accept(Transfer& receive);
  Algorithm choose(const UnexpectedMessage& rts) const;
  void read(Transfer& receive);
  bool readPiece(const Transfer& receive, std::span<std::byte> piece);
  Outcome reply(Transfer& receive);

  void handle(int sender, const transport::MessageHeader& messageHeader);
  void handleIncoming(int sender, const transport::MessageHeader& messageHeader);
  void match(Transfer& receive, int sender, const transport::MessageHeader& messageHeader) const;
  Transfer& inProgress(bool sending, int peer, uint64_t rts);
  bool streams(const Transfer& transfer) const {
    return transfer.message.buffer.size() >= tuning_.streamedFrom;
  }

  device::DeviceComm& devComm_;
  transport::Mailboxes& mailboxes_;
  Copier& copier_;
  const ops::Tuning tuning_;
  const std::optional<Algorithm> forced_;
  std::vector<Transfers> unposted_;         // For each peer, in the order issued.
  Transfers unmatched_;                     // In the order issued.
  Transfers inProgress_;                    // Offered sends and granted receives.
  std::list<UnexpectedMessage> unclaimed_;  // In the order of arrival.
  uint64_t rtsCount_ = 0;
  uint64_t handled_ = 0;
  int lastPolled_ = 0;
};

}  // namespace hcomm::runtime
