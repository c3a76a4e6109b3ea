#include "transport/sync/collective_flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sched.h>

#include <algorithm>
#include <cstring>

#include "plan/call_args.h"

namespace hcomm::transport {

CollectiveFlags::CollectiveFlags(const Segment& segment, const ErrorState& errorState,
                                 bool& pullFailed)
    : segment_(segment),
      errorState_(errorState),
      rank_(segment.rank()),
      ranks_(segment.ranks()),
      stageBytes_(segment.layout().stageBytes()),
      rankStates_(&segment.rankState(0)),
      futex_(rankStates_[rank_].futex),
      pullFailed_(pullFailed),
      half_{segment.at(segment.layout().bufferHalf(magic_))},
      otherHalf_(segment.at(segment.layout().bufferHalf(magic_ + 1))),
      mayLinger_(segment.network() == nullptr),
      trafficPerCall_(ranks_ == 2 && mayLinger_ && !segment.agreedConfig().style.oversubscribed
                          ? Distance::kTrafficPerCall
                          : 0),
      network_(segment.network()) {
  waitReason_.style = segment.agreedConfig().style;
  waitReason_.timeWaited = &rankStates_[rank_].waits.total;
  const Hosts& hosts = segment.hosts();
  for (int peer = 0; peer < ranks_; ++peer) {
    if (peer != rank_) allPeers_.push_back(peer);
    if (segment.isRemote(peer) && hosts.gateway(rank_, hosts.of(peer)) == peer)
      allGateways_.push_back(peer);
  }
}

void CollectiveFlags::reserve(uint64_t stageBytes) {
  const Layout& layout = segment_.layout();
  if (stageBytes > layout.stageBytes()) fail(hcommInternalError, "a Plan overruns its staging");
  for (const uint32_t half : {0, 1}) {
    const auto reserveOf = [&](int rank) {
      segment_.reserve(layout.bufferHalf(half) + layout.stage(rank) + reserved_,
                       stageBytes - reserved_);
    };
    reserveOf(rank_);
    // After a staging swap, this rank may be the first to write to its peer's area.
    if (ranks_ == 2) reserveOf(1 - rank_);
  }
  reserved_ = stageBytes;
}

// The last of a core's ranks to reach a round would yield only to ranks that wait for the same
// flags. If it keeps the core until they come, the round takes one context switch fewer.
bool CollectiveFlags::arrivesFromOtherCores() {
  const int cpu = sched_getcpu();
  if (cpuOf(rank_) != cpu) rankStates_[rank_].cpu.store(cpu, std::memory_order_relaxed);
  bool spins = named_ == nullptr && !waitReason_.style.throttled;
  for (int peer = 0; spins && peer < ranks_; ++peer) {
    spins =
        cpuOf(peer) != cpu || reaches(headerOf(peer).flag.load(std::memory_order_relaxed), mine_);
  }
  return Waiter::comesBeforeYield(spins, [this] { return arrived(); });
}

void CollectiveFlags::compare(int peer, Signature theirs) {
  if (!signature_.sameCallAs(theirs)) {
    failMismatch(rank_, signature_.describe(), peer, theirs.describe(),
                 fmt::format(". All must make the same calls in the same order; {}; {}",
                             segment_.recentCalls(rank_), segment_.recentCalls(peer)));
  }
  restartWith_ = std::max(restartWith_.value_or(signature_.algorithm()), theirs.algorithm());
}

// The peer has just opened this call, and so has just written its count of collectives.
void CollectiveFlags::sampleDistance() {
  samplingDistance_ = false;
  if (ranks_ == 2) {
    distance_.sample(rankStates_[1 - rank_].recorder.collectiveCounter(), 0);
    return;
  }
  // If any rank is distant, the last is likely to be.
  int peer = ranks_ - 1;
  while (peer > 0 && cpuOf(peer) == cpuOf(0)) --peer;
  if (peer > 0) distance_.sample(rankStates_[peer].recorder.collectiveCounter(), 0);
  if (isFar() != distance_.isFar())
    rankStates_[0].far.store(distance_.isFar(), std::memory_order_relaxed);
}

void CollectiveFlags::inspect() {
  errorState_.require();
  const std::vector<int> before = absent();
  timer_.check(
      {.progress = mine_,
       .peers = before,
       .isStillBlocked = [&] { return !before.empty() && absent() == before; },
       .describeTimeout = [&](const std::string& limit) { return describeTimeout(before, limit); },
       .findError =
           [&] {
             if (network_ != nullptr) return waitErrorAcrossHosts(before);
             return named_ != nullptr ? waitErrorAmongNamed(before) : errorState_.waitError(before);
           },
       .describeCall = [&] { return signature_.describe(); },
       .collective = rankStates_[rank_].recorder.collectives(),
       .findLate = [&] { return notInCall(); }});
}

std::string CollectiveFlags::describeTimeout(std::vector<int> late,
                                             const std::string& limit) const {
  // Named peers may themselves be waiting for others.
  if (!timer_.silentRanks().empty()) {
    late = timer_.silentRanks();
  } else if (std::vector<int> uncalled = notInCall(); !uncalled.empty()) {
    late = std::move(uncalled);
  } else if (named_ != nullptr && network_ == nullptr) {
    late = {firstNotWaitingFrom(late.front())};
  }
  constexpr size_t kMostListed = 8;
  std::string history;
  for (const int peer : std::span(late).first(std::min(late.size(), kMostListed))) {
    history += "; " + segment_.recentCalls(peer, late.size() == 1 ? 3 : 1);
  }
  return fmt::format("rank {} waited {} in {} for rank {}{}; {}", rank_, limit,
                     signature_.describe(), fmt::join(late, ", "), history,
                     segment_.recentCalls(rank_));
}

std::vector<int> CollectiveFlags::absent() const {
  if (network_ != nullptr) return absentAcrossHosts();
  if (named_ != nullptr) return absentAmongNamed();
  std::vector<int> peers;
  for (int peer = awaited_; peer < ranks_; ++peer) {
    if (!reaches(headerOf(peer).flag.load(std::memory_order_acquire), mine_)) peers.push_back(peer);
  }
  return peers;
}

// Withdrawing the flag keeps a late peer away from this rank's buffers. A peer that is already
// reading them must still pass its last wait, so it cannot succeed with data that the user has
// changed.
bool CollectiveFlags::abandon() {
  if (static_cast<uint32_t>(mine_) == 0) return false;
  close();
  headerOf(rank_).flag.exchange(mine_, std::memory_order_seq_cst);
  if (writesPeers_) endWriting();
  return writesPeers_;
}

// See peer_writes.h.
void CollectiveFlags::beginWriting() const {
  if (!isFirst(mine_) || restartWith_) return;
  rankStates_[rank_].writing.store(true, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  errorState_.requireNoKnownError();
}

// If a rank has failed meanwhile, its user may have changed the input from which this rank computed
// what it wrote to its peers. They may already have passed that rank's flag, so this rank checks.
void CollectiveFlags::finishWriting() const {
  endWriting();
  errorState_.requireNoKnownError();
}

// The kernel may refuse a pull that the probe at initialisation allowed: of memfd_secret memory,
// after setuid, or once the peer's main thread has exited. SINGLE_COPY leaves every input whole, so
// the call can start again. Every rank decides that after the same round.
void CollectiveFlags::reportFailedPull() {
  pullFailed_ = false;
  segment_.control().pullFailedBefore.store(mine_, std::memory_order_relaxed);
}

void CollectiveFlags::checkPulls() {
  if (segment_.control().pullFailedBefore.load(std::memory_order_relaxed) == mine_) {
    restartWith_ = Algorithm::kOneShot;
  }
}

uint64_t CollectiveFlags::windowOffsetOf(int peer, int index) const {
  uint64_t offset = 0;
  std::memcpy(&offset, &headerOf(peer).payload[index * kWord], kWord);
  return offset;
}

void CollectiveFlags::failCounts(int peer, uint64_t sent, uint64_t expected) const {
  fail(hcommInvalidUsage,
       "the counts of {} disagree: rank {} sends {} bytes to rank {}, which expects {}; {}",
       signature_.describe(), peer, sent, rank_, expected, segment_.recentCalls(peer));
}

}  // namespace hcomm::transport
