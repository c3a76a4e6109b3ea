#include "runtime/p2p/p2p_requests.h"

#include <algorithm>

#include "core/scope_exit.h"

namespace hcomm::runtime {

MessageRequest::MessageRequest(std::shared_ptr<Communicator> communicator,
                               std::span<const Message> messages)
    : P2pRequest(std::move(communicator)) {
  transfers_.reserve(messages.size());
  for (const Message& message : messages) unfinished_.push_back(&transfers_.emplace_back(message));
  described_ = unfinished_.front();
  const auto held = lock();
  // On a failed communicator it is never stepped, and its advance() reports why.
  if (devComm().errorState.hasFailed()) return;
  for (TagMatcher::Transfer& transfer : transfers_) matcher().enqueue(transfer);
}

MessageRequest::~MessageRequest() {
  if (!unfinished_.empty()) abandon();
}

void MessageRequest::abandon() {
  const auto held = lock();
  for (TagMatcher::Transfer& transfer : transfers_) {
    transfer.unlink();
    transfer.waiting.leave();
  }
}

Outcome MessageRequest::step() {
  std::optional<transport::WaitReason> all;
  bool allWait = true;
  size_t kept = 0;
  for (TagMatcher::Transfer* transfer : unfinished_) {
    const Outcome outcome = matcher().step(*transfer, waker());
    if (outcome.finished) {
      described_ = transfer;
      noteFinished(transfer->route.algorithm);
    } else {
      unfinished_[kept++] = transfer;
    }
    allWait = allWait && outcome.waitReason && !outcome.finished;
    if (allWait && all) all->merge(*outcome.waitReason);
    if (!all) all = outcome.waitReason;
  }
  unfinished_.resize(kept);
  if (unfinished_.empty()) return {.finished = true};
  described_ = unfinished_.front();
  // A send to another host may still be on its way out, while the rest wait for this host's ranks.
  transport::Network* const network = devComm().segment->network();
  if (network != nullptr && kept != transfers_.size()) network->progress();
  return {.waitReason = allWait ? all : std::nullopt};
}

std::vector<int> MessageRequest::awaited() const {
  std::vector<int> peers;
  for (const TagMatcher::Transfer* transfer : unfinished_) addAwaited(transfer->message, peers);
  if (!unfinished_.empty()) return peers;
  for (const TagMatcher::Transfer& transfer : transfers_) addAwaited(transfer.message, peers);
  return peers;
}

// For a receive from any source, a rank that has left matters only if no other rank remains.
void MessageRequest::addAwaited(const Message& message, std::vector<int>& peers) const {
  const auto add = [&](int peer) {
    if (std::ranges::find(peers, peer) == peers.end()) peers.push_back(peer);
  };
  if (message.peer != HCOMM_ANY_SOURCE) return add(message.peer);
  const transport::Segment& segment = *devComm().segment;
  std::vector<int> present;
  std::vector<int> gone;
  for (int peer = 0; peer < segment.ranks(); ++peer) {
    const bool hasGone = segment.hasLeft(peer) || (message.ignoresDeaths && segment.hasDied(peer));
    if (peer != segment.rank()) (hasGone ? gone : present).push_back(peer);
  }
  std::ranges::for_each(present.empty() ? gone : present, add);
}

std::string MessageRequest::describe() const {
  const Message& message = described_->message;
  const std::string peer =
      message.peer == HCOMM_ANY_SOURCE ? "any rank" : fmt::format("rank {}", message.peer);
  return fmt::format("{}({} bytes {} {}, tag {})", message.sending ? "Send" : "Recv",
                     message.buffer.size(), message.sending ? "to" : "from", peer, message.tag);
}

Outcome PutRequest::step() {
  const auto rest = put_.from.subspan(moved_);
  const uint64_t bytes = std::min(rest.size(), Copier::kPieceBytes);
  if (bytes != 0) write(rest.first(bytes));
  moved_ += bytes;
  if (bytes < rest.size()) return {};
  mailboxes()[put_.peer].signal(put_.signal);
  noteFinished(Algorithm::kDirect);
  return {.finished = true};
}

// See transport/shm/peer_writes.h. Like a small send, a put to a rank that has left is dropped.
void PutRequest::write(std::span<const std::byte> piece) const {
  const transport::Segment& segment = *devComm().segment;
  std::atomic<uint32_t>& puttingTo = segment.rankState(segment.rank()).puttingTo;
  puttingTo.store(put_.peer + 1, std::memory_order_relaxed);
  const ScopeExit lowered([&] { puttingTo.store(0, std::memory_order_release); });
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (segment.hasFailed(put_.peer)) devComm().errorState.requireNoKnownError();
  if (segment.hasLeft(put_.peer)) return;
  copier().copy(put_.to + moved_, piece.data(), piece.size(), put_.from.size() >= streamedFrom());
}

std::string PutRequest::describe() const {
  return fmt::format("PutSignal({} bytes to rank {}, signal {})", put_.from.size(), put_.peer,
                     put_.signal);
}

Outcome WaitSignalRequest::step() {
  Outcome outcome;
  std::erase_if(waits_, [&](const hcommWaitSignalDesc_t& wait) {
    const auto reason = mailboxes()[wait.peer].consumeSignals(wait.sigIdx, wait.opCnt);
    if (!outcome.waitReason) outcome.waitReason = reason;
    return !reason;
  });
  outcome.finished = waits_.empty();
  if (outcome.finished) noteFinished(std::nullopt);
  if (outcome.waitReason) outcome.waitReason->otherProgress = waits_.size();
  return outcome;
}

std::vector<int> WaitSignalRequest::awaited() const {
  std::vector<int> peers(waits_.size());
  std::ranges::transform(waits_, peers.begin(), &hcommWaitSignalDesc_t::peer);
  return peers;
}

std::string WaitSignalRequest::describe() const {
  if (waits_.empty()) return "WaitSignal";
  const hcommWaitSignalDesc_t& wait = waits_.front();
  return fmt::format("WaitSignal({} of signal {} from rank {})", wait.opCnt, wait.sigIdx,
                     wait.peer);
}

}  // namespace hcomm::runtime
