#include "device/vector/peers.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "device/vector/fault.h"

namespace hcomm::vector {

static_assert(sizeof(Particulars) <= plan::kInlineBytes);

// Offset by the communicator's random name, since a window's memory may have served another.
uint32_t Peers::magic() const {
  return lane_.rounds.magic() + static_cast<uint32_t>(lane_.segment->seat().place.name[0]);
}

hcommTensor_t Peers::stagingOf(int peer) const {
  const uint64_t start =
      lane_.rounds.side().stageOrigin(peer) + lane_.segment->layout().stage(peer);
  return {toPointer<void>(start), kernel_.stagingBytes};
}

hcommTensor_t Peers::partOf(hcommWindow_t window, int peer) const {
  const auto listed = std::ranges::find(kernel_.windows, window, &ListedWindow::handle);
  if (listed == kernel_.windows.end()) fault("the launch does not list the window");
  const std::span<std::byte> part = listed->mapped->parts[peer];
  return {part.data(), part.size()};
}

void Peers::open() {
  // Rounds asks a Plan only how the call treats its peers' memory.
  const plan::Plan manners{.writesPeers = reachWindows(), .tradesStages = ranks() == 2};
  lane_.rounds.open(
      {.plan = &manners, .signature = kernel_.signature, .stageBytes = kernel_.stagingBytes});
}

std::byte* Peers::particularsOf(int peer) const {
  return lane_.rounds.side().start + transport::Layout::payload(peer);
}

bool Peers::meetAtOnce() {
  if (kernel_.blocks != 1 || reachWindows()) return false;
  beginMeeting();
  return !awaitMeeting(false);
}

void Peers::beginMeeting() {
  if (std::exchange(meeting_, true)) return;
  if (!met_) std::memcpy(particularsOf(rank()), &kernel_.particulars, sizeof(Particulars));
  lane_.rounds.signal();
}

std::optional<transport::Stall> Peers::awaitMeeting(bool inspect) {
  if (!lane_.rounds.arrived()) {
    if (inspect) lane_.rounds.inspect();
    return lane_.rounds.stall();
  }
  meeting_ = false;
  if (!std::exchange(met_, true)) compareParticulars();
  return std::nullopt;
}

void Peers::compareParticulars() const {
  for (int peer = 0; peer < ranks(); ++peer) {
    Particulars theirs;
    std::memcpy(&theirs, particularsOf(peer), sizeof theirs);
    if (theirs == kernel_.particulars) continue;
    fail(hcommInvalidUsage, "the ranks disagree: rank {} called {}, but rank {} called {}", rank(),
         kernel_.describe(kernel_.signature, kernel_.particulars), peer,
         kernel_.describe(kernel_.signature, theirs));
  }
}

transport::Stall Peers::awaitFlags(std::span<Core* const> waiting, uint64_t progress,
                                   bool inspect) {
  // As the Grid last saw it, so that a signal since then ends a sleep at once.
  const Pause first = waiting.front()->pause();
  if (inspect) inspectFlags(waiting, progress);
  return {.flag = first.flag,
          .seen = first.seen,
          .bell = &lane_.segment->member(first.peer).bell,
          .style = lane_.segment->terms().style,
          .partial = waiting.size() > 1,
          .otherProgress = progress};
}

void Peers::inspectFlags(std::span<Core* const> waiting, uint64_t progress) {
  std::vector<int> awaited;
  for (Core* core : waiting) {
    const int peer = core->pause().peer;
    if (std::ranges::find(awaited, peer) == awaited.end()) awaited.push_back(peer);
  }
  if (!vigil_.isDue(progress, awaited.size())) return;

  const std::optional<Error> obstacle = lane_.health.obstacle(awaited);
  if (std::ranges::any_of(waiting, [](Core* core) { return core->pause().hasSignal(); })) return;
  if (obstacle) throw Error(*obstacle);
  if (!vigil_.hasOutlasted(lane_.health.timeoutSeconds())) return;

  const Pause& pause = waiting.front()->pause();
  const bool signalled = pause.seen >> 32 == pause.awaited >> 32;
  fail(hcommTimeout, "{}: waited {} s (HCOMM_TIMEOUT) for rank {} to signal {}, and saw {}; {}",
       waiting.front()->whereabouts(), lane_.health.timeoutSeconds(), pause.peer,
       static_cast<uint32_t>(pause.awaited),
       signalled ? std::to_string(static_cast<uint32_t>(pause.seen)) : "no signal",
       lane_.segment->recentCalls(pause.peer));
}

// The handshake of Rounds::beginWriting(), made each time that blocks run, so that a rank which is
// only waiting holds nobody up. The look for a failure is the blocks' own, at each operation.
Peers::Writing::Writing(const Peers& peers) {
  if (!peers.reachWindows()) return;
  mark_ = &peers.lane_.segment->member(peers.rank()).writing;
  mark_->store(true, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

Peers::Writing::~Writing() {
  if (mark_ != nullptr) mark_->store(false, std::memory_order_release);
}

}  // namespace hcomm::vector
