#include "device/ccu/machine.h"

#include <algorithm>
#include <cstring>

namespace hcomm::ccu {

Mission::Mission(Die& die, const PerResource<Run>& grant, device::Lane& lane,
                 Instruments& instruments, size_t tokens)
    : grant_(grant),
      storage_(die.storage()),
      registers_(storage_.registers.data()),
      lane_(lane),
      instruments_(instruments),
      ranges_(tokens) {}

bool Mission::launch(std::span<const Instruction> code, std::span<const uint64_t> arguments) {
  instruments_.add(Counter::kKernelLaunches);
  code_ = code;
  std::ranges::copy(arguments, arguments_.begin());
  next_ = 0;
  if (instruments_.track != nullptr) [[unlikely]] {
    launched_ = instruments_.track->restart();
  }
  return resume();
}

bool Mission::resume() {
  for (;; instruments_.add(Counter::kInstructions)) {
    const Instruction& op = code_[next_++];
    switch (op.opcode) {
      case Opcode::kEnd:
        fenceIfStreamed();
        lap("microcode");
        if (instruments_.track != nullptr) [[unlikely]] {
          instruments_.track->span("kernel launch", launched_);
        }
        return true;
      case Opcode::kJump:
        if (holds(op)) next_ = op.number;
        break;
      case Opcode::kCall: returnTo_ = std::exchange(next_, op.number); break;
      case Opcode::kReturn: next_ = returnTo_; break;
      case Opcode::kLoopGroup:
        runGroup(op);
        next_ += op.number;
        break;
      case Opcode::kSignal:
        fenceIfStreamed();
        lane_.rounds.signal();
        lap("microcode");
        break;
      case Opcode::kAwait:
        fenceIfStreamed();  // Another thread may be the one to resume.
        if (!lane_.rounds.arrived()) {
          --next_;
          return false;
        }
        lap("wait");
        if (lane_.rounds.restartWith()) return true;
        break;
      default: execute(op, {});
    }
  }
}

bool Mission::holds(const Instruction& jump) const {
  switch (static_cast<Comparison>(jump.mode)) {
    case Comparison::kAlways: return true;
    case Comparison::kEqual: return x(jump) == y(jump);
    case Comparison::kNotEqual: return x(jump) != y(jump);
    case Comparison::kLess: return x(jump) < y(jump);
    case Comparison::kGreaterOrEqual: return x(jump) >= y(jump);
  }
  fault(jump, "an unknown comparison");
}

void Mission::execute(const Instruction& op, const Shift& shift) {
  switch (op.opcode) {
    case Opcode::kLoadArg: registers_[op.result] = arguments_[op.immediate]; return;
    case Opcode::kCompute:
      registers_[op.result] = evaluate(static_cast<Alu>(op.mode), x(op), y(op));
      return;
    case Opcode::kLoad:
      std::memcpy(&registers_[op.result], access(op, op.from, kWord, shift), kWord);
      return;
    case Opcode::kStore: {
      const uint64_t word = y(op);
      std::memcpy(access(op, op.to, kWord, shift), &word, kWord);
      return;
    }
    case Opcode::kEventWait: {
      uint16_t& event = eventOf(op, shift);
      if (const uint16_t missing = op.mask & ~event; missing != 0) {
        fault(op, fmt::format("a wait for event bits {:#x}, which nothing will set", missing));
      }
      event &= ~op.mask;
      return;
    }
    case Opcode::kMove: return move(op, shift);
    case Opcode::kReduce: return reduce(op, shift);
    case Opcode::kLocate: return locate(op);
    case Opcode::kExpect: return lane_.rounds.expect(op.number, x(op), y(op));
    default: fault(op, "an opcode that cannot run here");
  }
}

void Mission::runGroup(const Instruction& group) {
  const uint64_t parallel = x(group);
  const uint64_t offsets = y(group);
  const Instruction* loop = &group + 1;
  const Instruction* const end = loop + group.number;
  uint64_t instances = 0;
  for (uint64_t index = 0; index < kLoops.of(parallel); ++index, loop += 1 + loop->number) {
    if (loop == end) fault(group, "more loops than the group holds");
    const uint64_t copies = index >= kFirstCloned.of(parallel) ? kCopies.of(parallel) : 0;
    instances += 1 + copies;
    if (instances > grant_(Resource::kLoopEngine).count) fault(group, "too few loop engines");
    for (uint64_t copy = 0; copy <= copies; ++copy) {
      runInstance(*loop, {copy * kAddressOffset.of(offsets),
                          static_cast<uint32_t>(copy * kBufferOffset.of(offsets)),
                          static_cast<uint32_t>(copy * kEventOffset.of(offsets))});
    }
  }
}

void Mission::runInstance(const Instruction& loop, Shift shift) {
  const uint64_t config = x(loop);
  const std::span body(&loop + 1, loop.number);
  for (uint64_t left = kIterations.of(config); left > 0; --left) {
    for (const Instruction& op : body) execute(op, shift);
    shift.address += kLoopStride.of(config);
  }
  instruments_.add(Counter::kInstructions, kIterations.of(config) * body.size());
}

void Mission::fault(const Instruction& op, const std::string& what) const {
  fail(hcommInternalError, "a CCU kernel stopped at instruction {}: {}", &op - code_.data(), what);
}

}  // namespace hcomm::ccu
