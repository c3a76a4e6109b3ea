#include "device/vector/launch.h"

namespace hcomm::vector {

std::optional<transport::Stall> LoneLaunch::advance(const device::Drive& drive) {
  // Like a host function, it is skipped when the work that makes its inputs has failed.
  if (drive.earlier != nullptr) return std::nullopt;
  grid_.run();
  if (!grid_.hasEnded()) {
    grid_.stop(grid_.deadlock());
    grid_.run();
  }
  return std::nullopt;
}

std::optional<transport::Stall> CollectiveLaunch::advance(const device::Drive& drive) {
  // Blocks run only within this step, helpers' too, which is what Lane::quiesce() relies on.
  const auto step = [&]() -> std::optional<transport::Stall> {
    if (const auto stall = runBlocks(drive.inspect)) return stall;
    lane_.rounds.close();
    trace("");
    return std::nullopt;
  };
  try {
    return lane_.advanceInTurn(ticket_, step, [&](const Error& stuck) { grid_.stop(stuck); });
  } catch (const Error&) {  // The grid has it now.
  }
  if (phase_ != Phase::kQueued) trace("failed");
  grid_.run();  // Unwinds the blocks that were waiting, and throws.
  return std::nullopt;
}

std::optional<transport::Stall> CollectiveLaunch::runBlocks(bool inspect) {
  if (phase_ == Phase::kQueued) begin();
  for (;;) {
    if (phase_ != Phase::kRunning) {
      if (const auto stall = peers_.awaitMeeting(inspect)) return stall;
      if (phase_ == Phase::kLastMeeting) return std::nullopt;
      phase_ = Phase::kRunning;
      grid_.releaseAll();
    }
    {
      const Peers::Writing writing(peers_);
      grid_.run();
    }
    if (grid_.allWaitForRanks()) {
      beginMeeting(Phase::kMeeting);
    } else if (!grid_.hasEnded()) {
      const std::vector<Core*> waiting = grid_.waitingForPeers();
      if (waiting.empty()) throw grid_.deadlock();
      return peers_.awaitFlags(waiting, grid_.progress(), inspect);
    } else if (peers_.reachWindows() || !peers_.haveMet()) {
      beginMeeting(Phase::kLastMeeting);
    } else {
      return std::nullopt;  // Peers may still be reading its staging, which the next call avoids.
    }
  }
}

void CollectiveLaunch::begin() {
  phase_ = Phase::kRunning;
  if (Track* const track = lane_.collective.track) began_ = track->restart();
  lane_.collective.add(Counter::kDoorbells);
  peers_.open();
  if (peers_.reachWindows()) beginMeeting(Phase::kMeeting);
}

void CollectiveLaunch::beginMeeting(Phase phase) {
  phase_ = phase;
  peers_.beginMeeting(phase == Phase::kLastMeeting);
}

void CollectiveLaunch::trace(std::string_view outcome) const {
  Track* const track = lane_.collective.track;
  if (track == nullptr) return;
  const Kernel& kernel = grid_.kernel();
  track->call({kernel.describe(kernel.signature, kernel.particulars), "VECTOR", outcome, began_});
}

}  // namespace hcomm::vector
