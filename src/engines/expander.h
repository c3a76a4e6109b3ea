// Turns a Plan into tasks, for the HOST and AICPU engines.
#pragma once

#include <array>
#include <bitset>

#include "device/task.h"
#include "plan/plan.h"
#include "transport/shm/layout.h"

namespace hcomm::engines {

// A partial evaluator. What follows from the call's sizes is worked out now, and loops over them
// are unrolled. What depends on an address or on a loaded word stays symbolic, for the executor.
class Expander {
 public:
  Expander(const plan::Launch& launch, const transport::Layout& layout);

  // Appends the next task, or all of a loop whose length is not known yet. It may also rewrite the
  // list's last task. Returns false, having appended nothing, at the end of the Plan.
  bool next(device::TaskList& list);

 private:
  struct OpenLoop {
    const plan::Loop* loop;
    size_t step;  // Where it is in the Plan.
    size_t task;  // Where its test is in the list, unless it is being unrolled.
  };

  void expand(const plan::Compute& step);
  void expand(const plan::Load& step);
  void expand(const plan::Store& step);
  void expand(const plan::Copy& step);
  void expand(const plan::Reduce& step);
  void expand(const plan::ReducePartial& step);
  void expand(const plan::Quantise& step);
  void expand(const plan::WeightedSum& step);
  void expand(const plan::Signal& step);
  void expand(const plan::Wait& step);
  void expand(const plan::Put& step);
  void expand(const plan::CheckCount& step);
  void expand(const plan::Post& step);
  void expand(const plan::Await& step);
  void expand(const plan::Loop& step);
  void expand(const plan::EndLoop& step);

  bool mergeWithLastCopy(const device::Task& refill);
  device::Operand operandOf(plan::Value value) const;
  device::Operand operandOf(const plan::Address& address);
  plan::Register locate(int peer, int index);
  void define(plan::Register reg, uint64_t value);
  void noteArithmetic();
  void emit(const device::Task& task) { list_->tasks.push_back(task); }
  void skipLoop();

  const plan::Plan& plan_;
  const transport::Layout& layout_;
  device::TaskList* list_ = nullptr;
  size_t step_ = 0;
  std::array<uint64_t, plan::kMaxRegisters> values_;
  std::bitset<plan::kMaxRegisters> known_;
  std::bitset<2 * HCOMM_MAX_RANKS> located_;
  std::array<OpenLoop, 4> loops_;
  size_t depth_ = 0;
  size_t symbolicDepth_ = 0;  // How many of the open loops, the innermost, are not being unrolled.
};

}  // namespace hcomm::engines
