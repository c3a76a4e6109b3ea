#include "runtime/p2p/p2p_context.h"

#include <utility>

#include "runtime/communicator.h"

namespace hcomm::runtime {

void Courier::open(EngineKind kind, std::unique_ptr<engines::Engine> engine,
                   const ops::Tuning& tuning, std::optional<Algorithm> forced) {
  kind_ = kind;
  streamedFrom_ = tuning.streamedFrom;
  messages_.reset();
  messages_.emplace(lane_, mailboxes_, copier_.emplace(std::move(engine), lane_.pairwise), tuning,
                    forced);
}

void Courier::close() {
  const std::lock_guard guard(mutex_);
  messages_.reset();
  copier_.reset();
}

Errand::Errand(std::shared_ptr<Communicator> communicator)
    : communicator_(std::move(communicator)), courier_(communicator_->courier()) {
  courier_.unfinished_.fetch_add(1, std::memory_order_relaxed);
}

Errand::~Errand() {
  if (!retired_) lane().health.noteDroppedCall();
  retire();
}

void Errand::retire() {
  if (!std::exchange(retired_, true)) courier_.unfinished_.fetch_sub(1, std::memory_order_release);
}

std::optional<transport::Stall> Errand::advance(const device::Drive& drive) {
  try {
    if (const auto stall = takeSteps(drive)) return stall;
  } catch (const Error&) {
    if (drive.briefOnly) return transport::kLocalStall;  // What follows may have to wait.
    abandon();
    retire();  // After the error has stuck, so that whoever sees the courier idle sees it too.
    throw;
  }
  retire();
  return std::nullopt;
}

// A query waits for no lock, and takes few steps, since those may also move others' large messages.
std::optional<transport::Stall> Errand::takeSteps(const device::Drive& drive) {
  constexpr int kMostStepsOfQuery = 8;
  for (int steps = 0;;) {
    std::unique_lock held(courier_.mutex_, std::defer_lock);
    if (!drive.briefOnly) {
      held.lock();
    } else if (++steps > kMostStepsOfQuery || !held.try_lock()) {
      return transport::kLocalStall;
    }
    try {
      lane().health.require();
      if (track() != nullptr && !started_) started_ = track()->restart();
      const Outcome outcome = stepOrSettle(drive);
      if (outcome.finished) return std::nullopt;
      if (outcome.stall) return outcome.stall;
    } catch (...) {
      throw lane().health.stick(currentError());
    }
  }
}

Outcome Errand::stepOrSettle(const device::Drive& drive) {
  if (ticket_) return settle(drive.inspect);
  if (drive.earlier != nullptr) heedEarlier(*drive.earlier);
  Outcome outcome = step();
  if (outcome.stall && drive.inspect) outcome = inspect(*outcome.stall);
  transport::Network* network = lane().segment->network();
  if (!outcome.finished || network == nullptr) return outcome;
  ticket_ = network->nextTicket();
  timer_ = {*lane().segment, lane().health};
  return {};
}

// On one host, what an errand has posted outlives its process. On a network it must first be sent.
Outcome Errand::settle(bool inspect) {
  transport::Network& network = *lane().segment->network();
  if (network.hasSent(awaited(), *ticket_)) return {.finished = true};
  const auto describeTimeout = [&](double seconds) {
    return fmt::format("rank {} waited {} s (HCOMM_TIMEOUT) for the network to take {}",
                       lane().segment->rank(), seconds, describe());
  };
  if (inspect) timer_.check({.describeTimeout = describeTimeout});
  return {.stall = transport::Stall{.style = lane().segment->terms().style,
                                    .otherProgress = network.progress()}};
}

void Errand::noteFinished(std::optional<Algorithm> algorithm) const {
  algorithm ? noteFinished({courier_.kind_, *algorithm}) : traceAs(courier_.kind_, "");
}

void Errand::noteFinished(Route route) const {
  courier_.latest_.set(route);
  traceAs(route.engine, nameOf(route.algorithm));
}

void Errand::traceAs(EngineKind engine, std::string_view algorithm) const {
  if (started_) track()->call({describe(), nameOf(engine), algorithm, *started_, true});
}

Outcome Errand::inspect(const transport::Stall& stall) {
  const std::vector<int> peers = awaited();
  Outcome outcome{.stall = stall};
  const auto isStillBlocked = [&] {
    outcome = step();
    return outcome.stall && outcome.stall->progress() == stall.progress() && awaited() == peers;
  };
  const auto describeTimeout = [&](double seconds) {
    const transport::Segment& segment = *lane().segment;
    return fmt::format("rank {} waited {} s (HCOMM_TIMEOUT) in {}; {}", segment.rank(), seconds,
                       describe(), segment.recentCalls(peers.empty() ? segment.rank() : peers[0]));
  };
  timer_.check({stall.progress(), peers, isStillBlocked, describeTimeout});
  return outcome;
}

}  // namespace hcomm::runtime
