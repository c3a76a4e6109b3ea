#include "runtime/p2p/p2p_context.h"

#include <utility>

#include "device/scheduler.h"
#include "runtime/communicator.h"

namespace hcomm::runtime {

void P2pContext::open(EngineKind kind, std::unique_ptr<engines::Engine> engine,
                      const ops::Tuning& tuning, std::optional<Algorithm> forced) {
  kind_ = kind;
  streamedFrom_ = tuning.streamedFrom;
  matcher_.reset();
  matcher_.emplace(devComm_, mailboxes_, copier_.emplace(std::move(engine), devComm_.p2p), tuning,
                   forced);
}

void P2pContext::close() {
  const std::lock_guard guard(mutex_);
  matcher_.reset();
  copier_.reset();
}

size_t P2pContext::completeEagerly(std::span<const Message> messages) try {
  // Only a request is traced, or flushes the network.
  if (devComm_.p2p.track != nullptr || devComm_.segment->network() != nullptr) return 0;
  Lock held(mutex_, std::try_to_lock);  // Another thread may be in a long copy.
  if (!held) return 0;
  transport::Waiter waiter;
  size_t done = 0;
  while (done < messages.size()) {
    devComm_.errorState.require();
    const Message& message = messages[done];
    const TagMatcher::Attempt attempt =
        message.sending ? matcher_->attemptSend(message, !messages.back().sending)
                        : matcher_->attemptReceive(message);
    if (attempt == TagMatcher::Attempt::kDone) {
      latest_.set({kind_, TagMatcher::eagerAlgorithm(message.buffer.size())});
      ++done;
    } else if (attempt == TagMatcher::Attempt::kNeedsTransfer ||
               !awaitHeader(message.peer, held, waiter)) {
      break;
    }
  }
  return done;
} catch (...) {
  throw devComm_.errorState.setError(currentError());
}

// Returns whether it is worth another attempt. It waits without the lock, because the peer may be
// waiting for another thread's send, and not at all if a stream may need this thread's help.
bool P2pContext::awaitHeader(int peer, Lock& held, transport::Waiter& waiter) {
  const transport::WaitReason reason = mailboxes_[peer].waitReasonForHeader();
  held.unlock();
  if (device::Scheduler::instance().busyStreams() != 0) return false;
  const transport::Segment& segment = *devComm_.segment;
  transport::YieldMark& own = segment.rankState(segment.rank()).yielding;
  const transport::YieldMark& peers = segment.rankState(peer).yielding;
  while (reason.flag->load(std::memory_order_relaxed) == reason.seen) {
    if (!waiter.pauseBrieflyFor(peers, own, reason.style)) return false;
  }
  return held.try_lock();
}

P2pRequest::P2pRequest(std::shared_ptr<Communicator> communicator)
    : communicator_(std::move(communicator)), p2p_(communicator_->p2p()) {
  p2p_.noteBegun();
}

P2pRequest::~P2pRequest() {
  if (!retired_) devComm().errorState.noteDroppedCall();
  retire();
}

void P2pRequest::retire() {
  timer_.endWait();
  if (!std::exchange(retired_, true)) p2p_.noteFinished();
}

std::optional<transport::WaitReason> P2pRequest::advance(const device::Drive& drive) {
  waker_ = drive.waker;
  try {
    if (auto reason = takeSteps(drive)) {
      reason->timeWaited = &devComm().segment->rankState(devComm().segment->rank()).waits.total;
      return reason;
    }
  } catch (const Error&) {
    if (drive.briefOnly) return transport::kWaitForThread;  // abandon() may have to wait.
    abandon();
    retire();  // After the error is stored, so a thread that sees no pending request sees it too.
    throw;
  }
  retire();
  return std::nullopt;
}

// A query waits for no lock, and takes few steps, as a step may move another request's data.
[[gnu::always_inline]] inline std::optional<transport::WaitReason> P2pRequest::takeSteps(
    const device::Drive& drive) {
  constexpr int kMostStepsOfQuery = 8;
  for (int steps = 0;;) {
    std::unique_lock held(p2p_.mutex_, std::defer_lock);
    if (!drive.briefOnly) {
      held.lock();
    } else if (++steps > kMostStepsOfQuery || !held.try_lock()) {
      return transport::kWaitForThread;
    }
    try {
      devComm().errorState.require();
      if (track() != nullptr && !started_) started_ = track()->restart();
      const Outcome outcome = stepOrFlush(drive);
      if (outcome.finished) return std::nullopt;
      if (outcome.waitReason) return outcome.waitReason;
    } catch (...) {
      throw devComm().errorState.setError(currentError());
    }
  }
}

[[gnu::always_inline]] inline Outcome P2pRequest::stepOrFlush(const device::Drive& drive) {
  if (ticket_) return flush(drive.inspect);
  if (drive.earlier != nullptr) onEarlierError(*drive.earlier);
  Outcome outcome = step();
  if (outcome.waitReason && drive.inspect) outcome = inspect(*outcome.waitReason);
  transport::Network* network = devComm().segment->network();
  if (network == nullptr) return outcome;
  if (outcome.waitReason) outcome.waitReason->otherProgress += network->lastProgress();
  if (!outcome.finished) return outcome;
  ticket_ = network->nextTicket();
  timer_.restart();
  return {};
}

// Data in shared memory outlives its sender. Data for another host must go before the request ends.
Outcome P2pRequest::flush(bool inspect) {
  transport::Network& network = *devComm().segment->network();
  if (network.hasSent(awaited(), *ticket_)) return {.finished = true};
  const auto describeTimeout = [&](const std::string& limit) {
    return fmt::format("rank {} waited {} for the network to take {}", devComm().segment->rank(),
                       limit, describe());
  };
  if (inspect) {
    timer_.check({.describeTimeout = describeTimeout,
                  .describeCall = [&] { return describe(); },
                  .findLate = [&] { return awaited(); }});
  }
  return {.waitReason = transport::WaitReason{.style = devComm().segment->agreedConfig().style,
                                              .otherProgress = network.progress()}};
}

void P2pRequest::noteFinished(std::optional<Algorithm> algorithm) const {
  algorithm ? noteFinished({p2p_.kind_, *algorithm}) : traceAs(p2p_.kind_, "");
}

void P2pRequest::noteFinished(EngineAndAlgorithm selected) const {
  p2p_.latest_.set(selected);
  traceAs(selected.engine, nameOf(selected.algorithm));
}

void P2pRequest::traceAs(EngineKind engine, std::string_view algorithm) const {
  if (started_) track()->call({describe(), nameOf(engine), algorithm, *started_, true});
}

Outcome P2pRequest::inspect(const transport::WaitReason& reason) {
  const std::vector<int> peers = awaited();
  Outcome outcome{.waitReason = reason};
  const auto isStillBlocked = [&] {
    outcome = step();
    return outcome.waitReason && outcome.waitReason->progress() == reason.progress() &&
           awaited() == peers;
  };
  const auto describeTimeout = [&](const std::string& limit) {
    const transport::Segment& segment = *devComm().segment;
    return fmt::format("rank {} waited {} in {}; {}", segment.rank(), limit, describe(),
                       segment.recentCalls(peers.empty() ? segment.rank() : peers[0]));
  };
  timer_.check({reason.progress(), peers, isStillBlocked, describeTimeout, nullptr,
                [&] { return describe(); }});
  return outcome;
}

}  // namespace hcomm::runtime
