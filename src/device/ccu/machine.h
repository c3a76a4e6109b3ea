// A mission: one kernel's thread of control, which fetches and executes microcode.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/config.h"
#include "device/ccu/data_unit.h"
#include "device/ccu/die.h"
#include "device/ccu/tokens.h"
#include "transport/sync/pair_flags.h"

namespace hcomm::ccu {

// Transfers complete as they are issued, and a group's instances run one after the other. In strict
// mode they complete as late as they may, and instances take turns at random. All are among the
// orders that the hardware may choose.
class Mission {
 public:
  struct Setup {
    Die& die;
    device::DeviceComm& devComm;
    Telemetry& telemetry;
    const CcuConfig& config;
    size_t arguments = 0;
    size_t launchTokens = 0;  // The tokens below this are the mission's own: see allow().
    std::vector<std::shared_ptr<Channel>> channels;
    // If set, called about every millisecond, and may throw. The mission yields at its next jump.
    std::function<void()> watch;
    uint64_t streamedFrom = UINT64_MAX;  // A copy of at least this many bytes bypasses the cache.
  };

  // A wait that a peer must end.
  struct Wait {
    transport::WaitReason waitReason;
    std::optional<int> peer;  // Empty if any peer could end it.
  };

  explicit Mission(Setup setup);

  void allow(uint64_t token, std::span<const std::byte> range) { ranges_[token] = range; }
  // Needed by a kernel that posts or awaits pair flags.
  void use(transport::PairFlags* pairFlags) { pairFlags_ = pairFlags; }

  // Takes one task's arguments, the first of which has number `first`.
  void deliver(size_t first, std::span<const uint64_t> task) {
    std::ranges::copy(task, arguments_.begin() + first);
  }

  // Both run until the kernel ends, would wait or yields, and return whether it has ended.
  bool launch(const LoadedKernel& kernel);
  bool resume();
  // Drops what a launch that will never be resumed has under way.
  void abandon();

  // After a run has returned false: the channel or counter wait, or empty if it only yielded.
  const std::optional<Wait>& wait() const { return wait_; }
  // Names the kernel, its current instruction, and what that is waiting for.
  std::string describe() const;

 private:
  // What a Loop instance adds to the addresses and ids in its body.
  struct Shift {
    uint64_t address = 0;
    uint32_t buffer = 0;
    uint32_t event = 0;
  };

  struct Instance {
    const Instruction* loop;
    Shift shift;
    uint64_t iterations;  // That are left.
    uint64_t stride;
    size_t next = 0;  // In the body.
  };

  // In strict mode, a transfer that no wait has covered yet.
  struct InFlight {
    Movement movement;
    std::array<uint64_t, 2> tokens;  // Of its two ends, or 0 for one that has none.
    bool performed = false;
  };

  uint64_t x(const Instruction& op) const { return op.a == kNone ? 0 : registers_[op.a]; }
  uint64_t y(const Instruction& op) const {
    return op.b == kNone ? op.immediate : registers_[op.b];
  }
  void lap(std::string_view name) const {
    if (telemetry_.track != nullptr) [[unlikely]] {
      telemetry_.track->lap(name);
    }
  }
  // Counts work towards the next call of `watch_`, in bytes moved or their equal in time.
  void spend(uint64_t work) {
    if ((fuel_ -= static_cast<int64_t>(work)) < 0) [[unlikely]] {
      refuel();
    }
  }

  // In machine.cpp.
  bool run();
  bool holds(const Instruction& jump) const;
  // Anything that neither waits for peers nor changes the flow of control.
  void execute(const Instruction& op, const Shift& shift);
  void awaitEvent(const Instruction& op, const Shift& shift);
  void finish(const Instruction& end);
  void refuel();
  std::string describe(const Instruction& op) const;
  [[noreturn]] void fault(const Instruction& op, const std::string& what) const;

  // In operands.cpp.
  void transfer(const Instruction& op, const Shift& shift);
  void load(const Instruction& op);
  void store(const Instruction& op);
  void locate(const Instruction& op);
  void quantise(const Instruction& op);
  void rmsNorm(const Instruction& op);
  void put(const Instruction& op);
  std::byte* pairFlagAt(const Instruction& op, Endpoint end);
  Movement resolve(const Instruction& op, const Shift& shift);
  void checkReduction(const Movement& movement) const;
  Extent reach(const Instruction& op, Endpoint end, uint64_t bytes, const Shift& shift, int rank);
  Extent reachByToken(const Instruction& op, uint64_t token, std::span<std::byte> range, int rank);
  uint32_t shifted(const Instruction& op, Run ids, uint32_t shift, Resource kind) const;
  uint32_t eventOf(const Instruction& op, const Shift& shift) const {
    return shift.event == 0 ? op.event : shifted(op, {op.event, 1}, shift.event, Resource::kEvent);
  }

  // In loops.cpp.
  void runGroup(const Instruction& group);
  void runInstance(Instance instance);
  bool runFused(const Instance& instance);
  void interleave();

  // In channels.cpp. The waits return whether they are over.
  void notify(const Instruction& op);
  bool awaitNotify(const Instruction& op);
  bool awaitCounter(const Instruction& op);
  uint64_t counterName(const Instruction& op) const;
  transport::Flag& ownCounter(const Instruction& op) const;
  void beginWait(const transport::Flag& flag, uint64_t seen, std::optional<int> peer);
  std::string describeWait(const Instruction& op) const;

  // In strict.cpp.
  void defer(const Movement& movement);
  void complete(uint32_t event, uint16_t mask);
  void performOnce(InFlight& transfer);
  void performCounted();
  std::vector<uint64_t> tokensInFlight() const;
  void requireUntouched(const Instruction& op, const Extent& extent, bool writes) const;
  void requireNothingInFlight(const Instruction& op) const;
  void requireSomethingToTell(const Instruction& notify);
  [[noreturn]] void faultBefore(const Instruction& op, std::string_view act,
                                const Movement& unfinished) const;

  Die::Storage& storage_;
  uint64_t* const registers_;
  device::DeviceComm& devComm_;
  Telemetry& telemetry_;
  const int rank_, die_;
  const bool strict_;
  const std::vector<std::shared_ptr<Channel>> channels_;
  const std::function<void()> watch_;
  DataUnit data_;
  TokenRefs refs_{devComm_};
  std::vector<std::span<const std::byte>> ranges_;
  std::vector<uint64_t> arguments_;
  transport::PairFlags* pairFlags_ = nullptr;

  const LoadedKernel* kernel_ = nullptr;
  const Instruction* next_ = nullptr;
  int64_t fuel_ = 0;
  bool shouldYield_ = false;
  std::optional<Wait> wait_;
  Track::Time launched_;
  std::vector<Instance> instances_;  // Of the running group.
  std::vector<Movement> fused_;      // One iteration of the running Loop.

  std::vector<InFlight> inFlight_;
  std::vector<bool> completedSinceNotify_;  // For each channel.
  uint64_t random_;
};

}  // namespace hcomm::ccu
