// A launch, as work that a stream can run. The Kernel must outlive it.
#pragma once

#include "device/vector/grid.h"
#include "device/work.h"

namespace hcomm::vector {

// Without a communicator. Nothing outside can hold it up, so it never stalls.
class LoneLaunch : public device::Work {
 public:
  explicit LoneLaunch(const Kernel& kernel) : grid_(kernel, nullptr) {}

  std::optional<transport::Stall> advance(const device::Drive& drive) override;

 private:
  Grid grid_;
};

// One of a communicator's collectives. The issuing thread makes it, and it must then be run.
class CollectiveLaunch : public device::Work {
 public:
  CollectiveLaunch(device::Lane& lane, const Kernel& kernel)
      : lane_(lane),
        peers_(lane, kernel),
        grid_(kernel, &peers_),
        ticket_(lane.turns, lane.health) {}

  std::optional<transport::Stall> advance(const device::Drive& drive) override;

 private:
  enum class Phase : uint8_t { kQueued, kRunning, kMeeting, kLastMeeting };

  std::optional<transport::Stall> runBlocks(bool inspect);
  void begin();
  void beginMeeting(Phase phase);
  void trace(std::string_view outcome) const;

  device::Lane& lane_;
  Peers peers_;
  Grid grid_;
  device::Turns::Ticket ticket_;
  Phase phase_ = Phase::kQueued;
  Track::Time began_;
};

}  // namespace hcomm::vector
