// The flags of a communicator's collectives. Every engine signals and waits through this.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/prefetch.h"
#include "plan/norm_table.h"
#include "plan/signature.h"
#include "transport/shm/segment.h"
#include "transport/sync/distance.h"
#include "transport/sync/pair_staging.h"
#include "transport/sync/wait_timer.h"

namespace hcomm::transport {

// Where one call finds the shared segment.
//
// A user's kernel on two ranks swaps the staging areas at every other use of a half, so that each
// rank writes lines that it has read. Built-in Plans have PairStaging for that.
struct BufferHalf {
  // What Layout::stage(rank) counts from.
  uint64_t stageOrigin(int rank) const { return stageOrigins[rank % 2]; }

  std::byte* start = nullptr;
  std::array<uint64_t, 2> stageOrigins{toWord(start), toWord(start)};
};

// A rank's flag holds the call's number as its magic, and as its value how many times the rank has
// signalled in that call. Each call rewrites the flag of its buffer half, so no flag is ever more
// than two calls old, and the magic may wrap.
//
// One thread uses it at a time: the one whose turn it is in the communicator's CallOrder.
class CollectiveFlags {
 public:
  // The units that run its calls set `pullFailed`.
  CollectiveFlags(const Segment& segment, const ErrorState& errorState, bool& pullFailed);

  // Begins the next call.
  void open(const plan::Launch& launch) {
    const plan::Plan& plan = *launch.plan;
    if (restartWith_ && plan::isPairStaging(stages_)) [[unlikely]] {
      pairStaging_.drop();
    }
    stages_ = plan.stages;
    if (plan::isPairStaging(stages_)) {
      half_.stageOrigins = pairStaging_.open(stages_, launch.stageBytes);
    } else {
      if (launch.stageBytes > reserved_) [[unlikely]] {
        reserve(launch.stageBytes);
      }
      const bool swaps = stages_ == plan::Stages::kSwappedInHalf && ((magic_ + 1) & 2) != 0;
      const uint64_t swap = swaps ? stageBytes_ : 0;
      half_.stageOrigins = {toWord(otherHalf_) + swap, toWord(otherHalf_) - swap};
    }
    if (!restartWith_ && !launch.continues) {
      rankStates_[rank_].recorder.noteCollective(launch.signature,
                                                 std::max(launch.inputBytes, launch.outputBytes));
      if (launch.samplesDistance) [[unlikely]] {
        if (ranks_ == 2 || rank_ == 0) distance_.addTraffic(launch.inputBytes + launch.outputBytes);
      }
      distance_.addTraffic(trafficPerCall_);
      samplingDistance_ = distance_.wantsSample();
    }
    ++magic_;
    std::swap(half_.start, otherHalf_);
    // A peer that came earlier has taken the line, to poll it.
    prefetchForWriting(&headerOf(rank_));
    mine_ = uint64_t{magic_} << 32;
    signature_ = launch.signature;
    peerLists_ = plan.peerLists.data();
    writesPeers_ = plan.writesPeers;
    inLockstep_ = launch.inLockstep;
    restartWith_.reset();
    normTable_ = plan.normalises ? launch.arguments[plan::kTable] : 0;
  }

  // One of these ends every call, before its buffers become the user's again. Between calls,
  // abandon() does nothing. It returns whether peers may be writing to those buffers.
  void close() {
    mine_ = uint64_t{magic_} << 32;
    timer_.endWait();
  }
  [[nodiscard]] bool abandon();

  const BufferHalf& bufferHalf() const { return half_; }
  // Whether this rank has just read the lines that it stages to, so that it need not stream.
  bool holdsStaging() const { return plan::isOneWay(stages_) && pairStaging_.isWarm(); }
  uint32_t magic() const { return magic_; }
  // See Launch::samplesDistance. Of more than two ranks, which then share cores, rank 0 measures
  // for all, so that they choose alike. Any thread may ask isFar().
  Distance& distance() { return distance_; }
  bool isFar() const {
    return ranks_ == 2 ? distance_.isFar() : rankStates_[0].far.load(std::memory_order_relaxed);
  }

  void signal(plan::PeerList gateways = plan::kEveryone) {
    Header& header = headerOf(rank_);
    if (isFirst(++mine_)) {
      if (normTable_ != 0) [[unlikely]] {
        publishNormArgs();
      }
      header.signature.store(signature_.word(), std::memory_order_relaxed);
    } else {
      errorState_.require();  // A long call whose peers keep pace would otherwise miss an abort.
      // Orders reads of the peers' buffers before the next load of their flags: see abandon().
      std::atomic_thread_fence(std::memory_order_acquire);
      if (writesPeers_) finishWriting();
      if (pullFailed_) [[unlikely]] {
        reportFailedPull();
      }
    }
    header.flag.store(mine_, std::memory_order_release);
    futex_.wake(waitReason_.style);
    awaited_ = 0;
    named_ = nullptr;
    lingers_ = mayLinger_;
    if (network_ != nullptr) [[unlikely]] {
      tellOtherHosts(gateways);
    }
  }

  // After a signal, the wait is for every peer to signal as often. This makes it another wait,
  // unless it is that one already.
  void waitFor(plan::Wait wait);

  // Whether the wait is over. Throws if a peer has made a different call.
  bool arrived() {
    if (named_ != nullptr) [[unlikely]] {
      return network_ != nullptr ? arrivedAcrossHosts() : namedPeersArrived();
    }
    for (; awaited_ < ranks_; ++awaited_) {
      if (awaited_ != rank_ && !hasArrived(awaited_, mine_)) return false;
    }
    if (writesPeers_) [[unlikely]] {
      beginWriting();
    }
    if (normTable_ != 0) [[unlikely]] {
      compareNormArgs();
    }
    // The peers have finished with the other half, so fetch the line of the next call's flag now.
    if (isFirst(mine_)) {
      prefetchForWriting(reinterpret_cast<Header*>(otherHalf_) + rank_);
    } else if (signature_.algorithm() == Algorithm::kSingleCopy) {
      checkPulls();
    }
    if (samplingDistance_) [[unlikely]] {
      sampleDistance();
    }
    return true;
  }

  // How many peers' flags the wait was for, once it is over.
  int flagsRead() const { return named_ != nullptr ? awaited_ : ranks_ - 1; }

  // Like arrived(), but on one host a wait's first call polls briefly.
  bool arrivesSoon() {
    const bool lingers = std::exchange(lingers_, false);
    if (lingers) {
      if (waitReason_.style.oversubscribed) return arrivesFromOtherCores();
      holdBackPoll(inLockstep_ && distance_.isFar());
    }
    return Waiter::comesSoon(lingers, [this] { return arrived(); });
  }

  // Set once arrived() is true, if the ranks made the same call but chose different algorithms,
  // or if one could not pull. All of them then drop the call, and start it again from the same,
  // more general algorithm.
  std::optional<Algorithm> restartWith() const { return restartWith_; }

  // While arrived() is false: what it waits for, and a check that throws if the wait has failed.
  const WaitReason& waitReason() const { return waitReason_; }
  void inspect();

  // A window offset from the peer's payload: index 0 is its input's, and 1 its output's.
  uint64_t windowOffsetOf(int peer, int index) const;

  const std::byte* factorOf(int rank) const { return &headerOf(rank).payload[plan::kFactorOffset]; }

  void checkCount(int peer, uint64_t sent, uint64_t expected) const {
    if (sent != expected) [[unlikely]] {
      failCounts(peer, sent, expected);
    }
  }

 private:
  // Early on, so that every communicator exercises the wrap-around.
  static constexpr uint32_t kMagicBeforeFirstCall = UINT32_MAX - 8;

  static bool isFirst(uint64_t flag) { return static_cast<uint32_t>(flag) == 1; }
  static bool reaches(uint64_t flag, uint64_t target) {
    return flag - target < (uint64_t{1} << 31);
  }
  uint64_t flagOfCall(uint32_t count) const { return uint64_t{magic_} << 32 | count; }
  Header& headerOf(int rank) const { return reinterpret_cast<Header*>(half_.start)[rank]; }

  int cpuOf(int rank) const { return rankStates_[rank].cpu.load(std::memory_order_relaxed); }

  void noteBlockedBy(int peer, uint64_t flag) {
    waitReason_.flag = &headerOf(peer).flag;
    waitReason_.seen = flag;
    waitReason_.futex = &rankStates_[peer].futex;
  }

  bool hasArrived(int peer, uint64_t target) {
    const Header& header = headerOf(peer);
    const uint64_t flag = header.flag.load(std::memory_order_acquire);
    if (!reaches(flag, target)) {
      noteBlockedBy(peer, flag);
      return false;
    }
    const uint64_t theirs = header.signature.load(std::memory_order_relaxed);
    if (theirs != signature_.word()) [[unlikely]] {
      compare(peer, Signature(theirs));
    }
    return true;
  }

  // In collective_flags_named.cpp.
  bool namedPeersArrived();
  bool haveAllArrived();
  void fallBackToRound();
  std::vector<int> absentAmongNamed() const;
  std::vector<int> notInCall() const;
  void lookForMismatch();
  std::optional<Error> waitErrorAmongNamed(std::span<const int> absent);
  int firstNotWaitingFrom(int peer) const;

  // In collective_flags_multihost.cpp.
  void tellOtherHosts(plan::PeerList gateways);
  void forwardHeader(std::span<const int> gateways) const;
  bool arrivedAcrossHosts();
  std::vector<int> absentAcrossHosts() const;
  std::optional<Error> waitErrorAcrossHosts(std::span<const int> absent);

  // In collective_flags_norm.cpp.
  void publishNormArgs();
  void compareNormArgs();

  bool arrivesFromOtherCores();
  void reserve(uint64_t stageBytes);
  void compare(int peer, Signature theirs);
  void sampleDistance();
  void beginWriting() const;
  void finishWriting() const;
  void endWriting() const { rankStates_[rank_].writing.store(false, std::memory_order_release); }
  void reportFailedPull();
  void checkPulls();
  std::vector<int> absent() const;

  std::string describeTimeout(std::vector<int> late, const std::string& limit) const;
  [[noreturn]] void failCounts(int peer, uint64_t sent, uint64_t expected) const;

  const Segment& segment_;
  const ErrorState& errorState_;
  const int rank_, ranks_;
  const uint64_t stageBytes_;
  RankState* const rankStates_;
  WakeupFutex& futex_;
  bool& pullFailed_;

  uint32_t magic_ = kMagicBeforeFirstCall;
  BufferHalf half_;
  std::byte* otherHalf_;
  plan::Stages stages_{};
  uint64_t mine_ = 0;  // This rank's flag.
  Signature signature_;
  uint64_t normTable_ = 0;  // Its address, until the ranks' tables have been compared.
  bool writesPeers_ = false;
  bool inLockstep_ = false;
  const bool mayLinger_;
  const uint64_t trafficPerCall_;  // See Distance.
  bool lingers_ = false;
  bool samplingDistance_ = false;
  int awaited_ = 0;                          // So many of the wait's ranks have arrived.
  const std::vector<int>* named_ = nullptr;  // Those ranks, unless it is a round on one host.
  std::optional<Algorithm> restartWith_;
  uint64_t reserved_ = 0;

  WaitReason waitReason_;
  WaitTimer timer_{segment_, errorState_};
  Distance distance_;
  PairStaging pairStaging_{segment_};

  plan::NormArgs normArgs_{};  // This rank's. A peer may have taken the line of its header.

  const std::vector<int>* peerLists_ = nullptr;  // The Plan's.
  std::vector<int> allPeers_;
  uint64_t target_ = 0;    // The flag that `named_` must reach.
  plan::Wait latestWait_;  // The one that named them.

  Network* const network_;  // The rest matters only if there is one.
  std::vector<int> allGateways_;
  std::span<const int> told_;  // The gateways of the latest signal.
  uint64_t ticket_ = 0;        // The network's, just after the latest signal.
  uint64_t announced_ = 0;     // The latest flag that was sent to every host during a long wait.
};

}  // namespace hcomm::transport
