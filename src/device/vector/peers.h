// A launch's communication with the other ranks of its communicator.
#pragma once

#include "device/device_comm.h"
#include "device/vector/core.h"
#include "device/vector/kernel.h"

namespace hcomm::vector {

// A launch is one call of the communicator's CollectiveFlags, and each barrier is one round of it.
// So it has a buffer half to itself, and the first barrier compares the ranks' calls.
class Peers {
 public:
  Peers(device::DeviceComm& devComm, const Kernel& kernel) : devComm_(devComm), kernel_(kernel) {}

  // ---- For the blocks, on any thread ----

  int rank() const { return devComm_.segment->rank(); }
  int ranks() const { return devComm_.segment->ranks(); }
  bool hasPassedBarrier() const { return passedBarrier_; }
  uint32_t magic() const;

  hcommTensor_t stagingOf(int peer) const;
  hcommTensor_t partOf(hcommWindow_t window, int peer) const;

  // Wakes the peers that sleep on this rank's futex. Call it after storing a flag.
  void wake() const {
    devComm_.segment->rankState(rank()).futex.wake(devComm_.segment->agreedConfig().style);
  }

  // Whether the blocks must stop, and why. Blocks that access windows stop on any rank's failure.
  // The load is relaxed, because failure() repeats it.
  bool mustStop() const {
    thread_local uint16_t operations = 0;
    if (reachWindows() && ++operations == 0) [[unlikely]] {
      lookForDepartures();
    }
    return devComm_.errorState.hasFailed() ||
           (reachWindows() &&
            devComm_.segment->control().firstFailed.load(std::memory_order_relaxed) != 0);
  }
  Error failure() const { return devComm_.errorState.knownError().value(); }

  // For a block that is about to wait for the ranks. If it is the only block, it begins the barrier
  // itself, so that the signal travels while it is suspended. Returns true if the barrier is over.
  bool passBarrierAtOnce();

  // ---- For the driver, while it has the turn and no block runs ----

  // If true, there is also a barrier before the blocks start and one after they end.
  bool reachWindows() const { return !kernel_.windows.empty(); }

  void open();
  void beginBarrier(bool last = false);
  // Each returns what is still awaited. With `inspect`, it throws on a timeout or a failed peer.
  std::optional<transport::WaitReason> awaitBarrier(bool inspect);
  transport::WaitReason awaitFlags(std::span<Core* const> waiting, uint64_t progress, bool inspect);

  // While a Writing exists, a peer that fails waits before it returns its window to its user.
  class Writing {
   public:
    explicit Writing(const Peers& peers);
    Writing(const Writing&) = delete;
    Writing& operator=(const Writing&) = delete;
    ~Writing();

   private:
    std::atomic<bool>* flag_ = nullptr;
  };

 private:
  std::byte* callArgsOf(int peer) const;
  void lookForDepartures() const;
  std::atomic_ref<uint64_t> lastBarrierOf(int peer) const;
  void compareEnds() const;
  void compareCallArgs() const;
  void inspectFlags(std::span<Core* const> waiting, uint64_t progress);

  device::DeviceComm& devComm_;
  const Kernel& kernel_;
  bool passedBarrier_ = false;
  bool inBarrier_ = false;
  uint64_t barriers_ = 0;  // The launch's magic, then the number of barriers begun.
  transport::WaitTimer timer_{*devComm_.segment, devComm_.errorState};
};

}  // namespace hcomm::vector
