// The device's side of a communicator: its shared memory, its flags, and whose turn it is to run.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "core/log.h"
#include "core/trace.h"
#include "transport/health.h"
#include "transport/links.h"
#include "transport/network/network.h"
#include "transport/notices.h"
#include "transport/rounds.h"
#include "transport/segment.h"
#include "transport/windows.h"

namespace hcomm::device {

// Keeps queued calls in the order issued, whichever streams they are on. A call has the turn, and
// with it the Lane's rounds, counters and units, from the end of the previous call to its own end.
// A blocking call needs no ticket: it starts when nothing is queued, and nothing is issued
// meanwhile.
class Turns {
 public:
  // For the issuing thread.
  uint64_t takeTicket() { return issued_++; }
  bool idle() const { return isUp(issued_); }

  bool isUp(uint64_t ticket) const { return finished_.load(std::memory_order_acquire) == ticket; }
  void finish(uint64_t ticket) { finished_.store(ticket + 1, std::memory_order_release); }

 private:
  uint64_t issued_ = 0;
  std::atomic<uint64_t> finished_ = 0;  // Its release hands the Lane's state to the next call.
};

struct Lane {
  Lane(std::unique_ptr<transport::Segment> joined, const Log& log, double timeoutSeconds)
      : segment(std::move(joined)),
        health(*segment, log, timeoutSeconds),
        rounds(*segment, health) {}

  // Begins the next collective. In each of its rounds every rank reads every other's flag.
  void open(const plan::Launch& launch) {
    links.requireAll(launch.signature);
    rounds.open(launch);
  }

  // After an error has stuck: returns once no queued call will touch a user's buffer again.
  void quiesce() {
    const std::lock_guard guard(advancing);
    rounds.abandon();
  }

  // Runs `step` of a queued call once `ticket` is up, and ends the turn unless it returns a stall.
  // Whatever it throws sticks, and is given to `stop` before the Lane quiesces.
  std::optional<transport::Stall> advanceInTurn(uint64_t ticket, std::invocable auto step,
                                                std::invocable<const Error&> auto stop) {
    try {
      health.require();  // After a failure the turn never moves, and every later call ends here.
      if (!turns.isUp(ticket)) return transport::kLocalStall;

      const std::lock_guard guard(advancing);
      health.require();  // Under the lock, for the sake of quiesce().
      if (const std::optional<transport::Stall> stall = step()) return stall;
    } catch (...) {
      const Error stuck = health.stick(currentError());
      stop(stuck);
      quiesce();
      throw Error(stuck);
    }
    turns.finish(ticket);
    return std::nullopt;
  }
  std::optional<transport::Stall> advanceInTurn(uint64_t ticket, std::invocable auto step) {
    return advanceInTurn(ticket, step, [](const Error& /*stuck*/) {});
  }

  // `notices` are those of a paired Plan, or null.
  void ship(int peer, std::span<const std::byte> range, transport::Notices* notices) const {
    if (notices != nullptr) notices->alsoPostTo(peer);
    if (segment->isDistant(peer)) segment->network()->ship(peer, range);
  }

  // Copies from a peer's private memory. If that fails because the peer has, its reason is the
  // error.
  void readPeer(int peer, std::byte* to, uint64_t from, uint64_t bytes) const {
    try {
      segment->readPeer(peer, to, from, bytes);
    } catch (const Error& error) {
      throw health.news().value_or(error);
    }
  }

  std::unique_ptr<transport::Segment> segment;
  transport::Health health;
  transport::Rounds rounds;
  transport::Windows windows;
  transport::Links links{*segment, windows};
  Instruments collective;  // For whoever has the turn.
  Instruments pairwise;    // For sends, receives and puts, which need no turn.
  Turns turns;

  std::mutex advancing;  // Held while a queued call runs.
};

}  // namespace hcomm::device
