#include "device/vector/peers.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "device/vector/fault.h"
#include "plan/call_args.h"

namespace hcomm::vector {

static_assert(sizeof(CallArgs) <= plan::kInlineBytes);

// Offset by the communicator's random name, since a window's memory may have served another.
uint32_t Peers::magic() const {
  return devComm_.flags.magic() +
         static_cast<uint32_t>(devComm_.segment->bootstrapInfo().bootstrapId.name[0]);
}

hcommTensor_t Peers::stagingOf(int peer) const {
  const uint64_t start =
      devComm_.flags.bufferHalf().stageOrigin(peer) + devComm_.segment->layout().stage(peer);
  return {toPointer<void>(start), kernel_.stagingBytes};
}

hcommTensor_t Peers::partOf(hcommWindow_t window, int peer) const {
  const auto listed = std::ranges::find(kernel_.windows, window, &ListedWindow::handle);
  if (listed == kernel_.windows.end()) fault("the launch does not list the window");
  const std::span<std::byte> part = listed->mapped->parts[peer];
  return {part.data(), part.size()};
}

void Peers::open() {
  // CollectiveFlags reads only these properties of a Plan.
  const plan::Plan properties{
      .writesPeers = reachWindows(),
      .stages = ranks() == 2 ? plan::Stages::kSwappedInHalf : plan::Stages::kInHalf};
  devComm_.open(
      {.plan = &properties, .signature = kernel_.signature, .stageBytes = kernel_.stagingBytes});
}

std::byte* Peers::callArgsOf(int peer) const {
  return devComm_.flags.bufferHalf().start + transport::Layout::payload(peer);
}

bool Peers::passBarrierAtOnce() {
  if (kernel_.blocks != 1 || reachWindows()) return false;
  beginBarrier();
  return !awaitBarrier(false);
}

// No rank can finish before the last barrier, so one that leaves while blocks run is an error.
void Peers::lookForDepartures() const {
  if (const auto error = devComm_.errorState.waitError(devComm_.segment->allRanks())) {
    devComm_.errorState.setError(*error);
  }
}

// The word after the CallArgs: the number of `peer`'s last barrier. Its flag publishes it.
std::atomic_ref<uint64_t> Peers::lastBarrierOf(int peer) const {
  return std::atomic_ref(*reinterpret_cast<uint64_t*>(callArgsOf(peer) + plan::kInlineBytes));
}

// One rank's last barrier must not stand in for another's SyncRanks, after which that one would
// write into a window that has been given back.
void Peers::compareEnds() const {
  const auto ends = [&](int peer) {
    return lastBarrierOf(peer).load(std::memory_order_relaxed) == barriers_;
  };
  for (int peer = 1; peer < ranks(); ++peer) {
    if (ends(peer) == ends(0)) continue;
    fail(hcommInvalidUsage,
         "the ranks disagree: in {}, rank {} called SyncRanks after rank {} had ended",
         kernel_.describe(kernel_.callArgs), ends(0) ? peer : 0, ends(0) ? 0 : peer);
  }
}

void Peers::beginBarrier(bool last) {
  if (std::exchange(inBarrier_, true)) return;
  if (reachWindows()) {
    barriers_ = (passedBarrier_ ? barriers_ : uint64_t{devComm_.flags.magic()} << 32) + 1;
    if (last || !passedBarrier_)
      lastBarrierOf(rank()).store(last ? barriers_ : 0, std::memory_order_relaxed);
  }
  if (!passedBarrier_) std::memcpy(callArgsOf(rank()), &kernel_.callArgs, sizeof(CallArgs));
  devComm_.flags.signal();
}

std::optional<transport::WaitReason> Peers::awaitBarrier(bool inspect) {
  if (!devComm_.flags.arrivesSoon()) {
    if (inspect) devComm_.flags.inspect();
    return devComm_.flags.waitReason();
  }
  inBarrier_ = false;
  if (!std::exchange(passedBarrier_, true)) compareCallArgs();
  if (reachWindows()) compareEnds();
  return std::nullopt;
}

void Peers::compareCallArgs() const {
  const auto argsOf = [&](int peer) {
    CallArgs args;
    std::memcpy(&args, callArgsOf(peer), sizeof args);
    return args;
  };
  requireSameArgs(ranks(), argsOf, [&](const CallArgs& args) { return kernel_.describe(args); });
}

transport::WaitReason Peers::awaitFlags(std::span<Core* const> waiting, uint64_t progress,
                                        bool inspect) {
  // As the Grid last saw it, so that a signal since then ends a sleep at once.
  const Pause first = waiting.front()->pause();
  if (inspect) inspectFlags(waiting, progress);
  // A sleeper may look at the flag after another thread has ended the launch, so it must be in
  // memory that the work keeps mapped.
  const auto isIn = [&](std::span<const std::byte> memory) {
    return transport::contains(memory, std::as_bytes(std::span(first.flag, 1)));
  };
  const bool lasts =
      isIn({devComm_.segment->at(0), devComm_.segment->layout().totalBytes()}) ||
      std::ranges::any_of(kernel_.windows, [&](const ListedWindow& window) {
        return isIn(window.mapped->own) || std::ranges::any_of(window.mapped->parts, isIn);
      });
  return {.flag = lasts ? first.flag : nullptr,
          .seen = first.seen,
          .futex = &devComm_.segment->rankState(first.peer).futex,
          .style = devComm_.segment->agreedConfig().style,
          .partial = waiting.size() > 1,
          .otherProgress = progress,
          .timeWaited = &devComm_.segment->rankState(rank()).waits.total};
}

void Peers::inspectFlags(std::span<Core* const> waiting, uint64_t progress) {
  std::vector<int> awaited;
  for (Core* core : waiting) {
    const int peer = core->pause().peer;
    if (std::ranges::find(awaited, peer) == awaited.end()) awaited.push_back(peer);
  }
  const auto isStillBlocked = [&] {
    return std::ranges::none_of(waiting, [](Core* core) { return core->pause().hasSignal(); });
  };
  const auto describeTimeout = [&](const std::string& limit) {
    const Pause& pause = waiting.front()->pause();
    const bool signalled = pause.seen >> 32 == pause.awaited >> 32;
    return fmt::format("{}: waited {} for rank {} to signal {}, and saw {}; {}",
                       waiting.front()->describeLocation(), limit, pause.peer,
                       static_cast<uint32_t>(pause.awaited),
                       signalled ? std::to_string(static_cast<uint32_t>(pause.seen)) : "no signal",
                       devComm_.segment->recentCalls(pause.peer));
  };
  timer_.check({progress, awaited, isStillBlocked, describeTimeout, nullptr,
                [&] { return kernel_.describe(kernel_.callArgs); }});
}

// The handshake of CollectiveFlags::beginWriting(), repeated each time that blocks run, so that a
// rank which is only waiting delays nobody. The blocks check for a failure at each operation.
Peers::Writing::Writing(const Peers& peers) {
  if (!peers.reachWindows()) return;
  flag_ = &peers.devComm_.segment->rankState(peers.rank()).writing;
  flag_->store(true, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

Peers::Writing::~Writing() {
  if (flag_ != nullptr) flag_->store(false, std::memory_order_release);
}

}  // namespace hcomm::vector
