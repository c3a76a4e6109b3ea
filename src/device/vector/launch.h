// A launch, as work that a stream can run. The Kernel must outlive it.
#pragma once

#include "device/vector/grid.h"
#include "device/work.h"

namespace hcomm::vector {

// Without a communicator. Nothing outside can hold it up, so it never waits.
class LoneLaunch : public device::Work {
 public:
  explicit LoneLaunch(const Kernel& kernel) : grid_(kernel, nullptr) {}

  std::optional<transport::WaitReason> advance(const device::Drive& drive) override;

 private:
  Grid grid_;
};

// One of a communicator's collectives. The issuing thread makes it, and it must then be run.
class CollectiveLaunch : public device::Work {
 public:
  CollectiveLaunch(device::DeviceComm& devComm, const Kernel& kernel)
      : devComm_(devComm),
        peers_(devComm, kernel),
        grid_(kernel, &peers_),
        ticket_(devComm.callOrder, devComm.errorState) {}

  std::optional<transport::WaitReason> advance(const device::Drive& drive) override;

 private:
  enum class Phase : uint8_t { kQueued, kRunning, kBarrier, kLastBarrier };

  std::optional<transport::WaitReason> runBlocks(bool inspect);
  void begin();
  void beginBarrier(Phase phase);
  void trace(std::string_view outcome) const;

  device::DeviceComm& devComm_;
  Peers peers_;
  Grid grid_;
  device::CallOrder::Ticket ticket_;
  Phase phase_ = Phase::kQueued;
  Track::Time began_;
};

}  // namespace hcomm::vector
