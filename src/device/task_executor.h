// Runs task lists, for the HOST and AICPU engines.
#pragma once

#include <vector>

#include "device/queue.h"
#include "device/task.h"

namespace hcomm::device {

class TaskExecutor {
 public:
  TaskExecutor(DeviceComm& devComm, Telemetry& telemetry);

  // Gives the registers a call's addresses. They then carry over from each list to the next.
  void bind(const Descriptor& descriptor, const transport::BufferHalf& bufferHalf) {
    pairFlags_ = descriptor.pairFlags;
    for (plan::Register reg = plan::kInput; reg < plan::kArguments; ++reg) {
      registers_[reg] = descriptor.launch->arguments[reg];
    }
    registers_[kHalfRegister] = toWord(bufferHalf.start);
    for (const int rank : {0, 1}) registers_[stageRegister(rank)] = bufferHalf.stageOrigin(rank);
  }

  // Both go as far as they can without waiting, and return whether the list is finished or dropped.
  bool start(const TaskList& list) {
    list_ = &list;
    next_ = list.tasks.data();
    return resume();
  }
  bool resume();

  // Whether the list was dropped, because the call has to start again.
  bool dropped() const { return dropped_; }

 private:
  uint64_t valueOf(const Operand& operand) const {
    return registers_[operand.base] + registers_[operand.index] + operand.constant;
  }
  std::byte* addressOf(const Operand& operand) const {
    return toPointer<std::byte>(valueOf(operand));
  }

  std::byte* fixedAddressOf(const Operand& operand) const {
    return toPointer<std::byte>(registers_[operand.base] + operand.constant);
  }

  // Tasks are watched if they are traced, or if the links have to be checked and counted.
  template <bool kWatched>
  bool run();
  uint64_t moved(const Task& task, uint64_t reads, uint64_t writes);
  void prepareFold(const Task& task);
  void reduce(const Task& task);
  void reducePartial(const Task& task);
  void streamCopy(const Task& task);
  void copyAndRefill(const Task& task);
  void normalise(const Task& task);
  void quantise(const Task& task);
  void weightedSum(const Task& task);
  std::span<const plan::Term> termsOf(const Task& task) const;
  const std::byte* rowOf(const plan::Term& term) const;
  void runRare(const Task& task);
  void checkLinks(const Task& task);
  void trace(const Task& task) const;

  std::array<uint64_t, peerBufferRegister(HCOMM_MAX_RANKS, 0)> registers_{};
  DeviceComm& devComm_;
  Telemetry& telemetry_;
  transport::PairFlags* pairFlags_ = nullptr;
  const TaskList* list_ = nullptr;
  const Task* next_ = nullptr;
  bool dropped_ = false;
  simd::Fold fold_;  // As prepareFold() has left it.
  std::vector<const std::byte*> sources_, weights_;
  std::vector<std::byte*> outputs_;
};

}  // namespace hcomm::device
