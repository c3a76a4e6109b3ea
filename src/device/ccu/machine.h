// A mission: one kernel's thread of control, which fetches and executes microcode.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "device/ccu/die.h"
#include "device/ccu/isa.h"
#include "device/lane.h"

namespace hcomm::ccu {

// Transfers complete as they are issued, and a group's instances run one after the other. Both are
// among the orders that the hardware may choose.
class Mission {
 public:
  // A token is an index into the mission's list of the ranges that it may touch.
  Mission(Die& die, const PerResource<Run>& grant, device::Lane& lane, Instruments& instruments,
          size_t tokens);

  void allow(uint64_t token, std::span<const std::byte> range) { ranges_[token] = range; }

  // Both run until the kernel ends or would wait, and return whether it has ended.
  bool launch(std::span<const Instruction> code, std::span<const uint64_t> arguments);
  bool resume();

 private:
  // What a Loop instance adds to the addresses and ids in its body.
  struct Shift {
    uint64_t address = 0;
    uint32_t buffer = 0;
    uint32_t event = 0;
  };

  uint64_t x(const Instruction& op) const { return op.a == kNone ? 0 : registers_[op.a]; }
  uint64_t y(const Instruction& op) const {
    return op.b == kNone ? op.immediate : registers_[op.b];
  }
  bool holds(const Instruction& jump) const;
  void lap(std::string_view name) const {
    if (instruments_.track != nullptr) [[unlikely]] {
      instruments_.track->lap(name);
    }
  }

  // Anything that neither waits for peers nor changes the flow of control.
  void execute(const Instruction& op, const Shift& shift);
  void runGroup(const Instruction& group);
  void runInstance(const Instruction& loop, Shift shift);

  // In transfers.cpp.
  void move(const Instruction& op, const Shift& shift);
  void reduce(const Instruction& op, const Shift& shift);
  void locate(const Instruction& op);
  uint64_t lengthOf(const Instruction& op) const;
  std::byte* access(const Instruction& op, Endpoint end, uint64_t bytes, const Shift& shift);
  uint16_t& eventOf(const Instruction& op, const Shift& shift);
  void fenceIfStreamed();

  [[noreturn]] void fault(const Instruction& op, const std::string& what) const;

  const PerResource<Run> grant_;
  Die::Storage& storage_;
  uint64_t* registers_;
  device::Lane& lane_;
  Instruments& instruments_;
  std::vector<std::span<const std::byte>> ranges_;

  std::span<const Instruction> code_;
  std::array<uint64_t, kArgumentsPerTask> arguments_{};
  size_t next_ = 0;
  size_t returnTo_ = 0;
  Track::Time launched_;
  bool streamed_ = false;  // Some stores have bypassed the cache since the last fence.
};

}  // namespace hcomm::ccu
