// How a Mission runs a LoopGroup.
#include "device/ccu/errors.h"
#include "device/ccu/machine.h"

namespace hcomm::ccu {
namespace {

constexpr uint64_t kWorkOfAnInstruction = 64;

// SplitMix64, so that a seed gives the same order with every standard library.
uint64_t nextRandom(uint64_t& state) {
  uint64_t word = state += 0x9e3779b97f4a7c15;
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

}  // namespace

// Every configuration is read before any body runs, as a body's arithmetic may change them.
void Mission::runGroup(const Instruction& group) {
  const uint64_t parallel = x(group);
  const uint64_t offsets = y(group);
  const Instruction* loop = &group + 1;
  const Instruction* const end = loop + group.number;
  instances_.clear();
  for (uint64_t index = 0; index < kLoops.of(parallel); ++index, loop += 1 + loop->number) {
    if (loop == end) {
      fault(group, fmt::format("it is to run {} loops, but holds {}", kLoops.of(parallel), index));
    }
    const uint64_t copies = index >= kFirstCloned.of(parallel) ? kCopies.of(parallel) : 0;
    for (uint32_t copy = 0; copy <= copies; ++copy) {
      const Shift shift{copy * kAddressOffset.of(offsets),
                        copy * kBufferOffset.of<uint32_t>(offsets),
                        copy * kEventOffset.of<uint32_t>(offsets)};
      instances_.push_back({loop, shift, kIterations.of(y(*loop)), kLoopStride.of(y(*loop))});
    }
  }
  if (instances_.size() > group.mask) {
    fault(group, fmt::format("it is to run {} instances, but its maxLoopNum is {}",
                             instances_.size(), group.mask));
  }
  std::erase_if(instances_, [](const Instance& each) {
    return each.iterations == 0 || each.loop->number == 0;
  });

  for (const Instance& instance : instances_) {
    telemetry_.add(Counter::kInstructions, instance.iterations * instance.loop->number);
  }
  if (strict_) return interleave();
  for (const Instance& instance : instances_) {
    if ((instance.loop->mode & kFused) == 0 || !runFused(instance)) runInstance(instance);
  }
}

void Mission::runInstance(Instance instance) {
  const std::span body(instance.loop + 1, instance.loop->number);
  for (; instance.iterations > 0; --instance.iterations) {
    for (const Instruction& op : body) execute(op, instance.shift);
    instance.shift.address += instance.stride;
    spend(body.size() * kWorkOfAnInstruction);
  }
}

// Returns false, having run nothing, if any iteration would fault. The caller then runs the Loop
// unfused, so that the iterations before the fault still take effect.
bool Mission::runFused(const Instance& instance) {
  if (instance.iterations == 1) return false;
  const std::span body(instance.loop + 1, instance.loop->number);
  Shift last = instance.shift;
  last.address += (instance.iterations - 1) * instance.stride;
  uint64_t work = 0;
  fused_.clear();
  try {
    for (const Instruction& op : body) {
      if (!isTransfer(op.opcode)) continue;
      fused_.push_back(resolve(op, instance.shift));
      work += resolve(op, last).bytes + kWorkOfAnInstruction;
    }
  } catch (const Fault&) {
    return false;
  }

  for (uint64_t left = instance.iterations; left > 0; --left) {
    if (!refs_.areGranted()) [[unlikely]] {  // Throws if the body needs a revoked token.
      for (const Movement& movement : fused_) resolve(*movement.op, instance.shift);
    }
    for (Movement& movement : fused_) {
      data_.perform(movement);
      if (!movement.op->to.isBuffer()) movement.to.start += instance.stride;
      if (!movement.op->from.isBuffer()) movement.from.start += instance.stride;
    }
    spend(work);
  }
  for (const Movement& movement : fused_) storage_.events[movement.event] &= ~movement.op->mask;
  telemetry_.add(Counter::kInstructionsFused, instance.iterations * body.size());
  return true;
}

// Switches instance just before each wait, so that their transfers are in flight together.
void Mission::interleave() {
  while (!instances_.empty()) {
    Instance& instance = instances_[nextRandom(random_) % instances_.size()];
    const std::span body(instance.loop + 1, instance.loop->number);
    do {
      execute(body[instance.next], instance.shift);
      spend(kWorkOfAnInstruction);
      if (++instance.next < body.size()) continue;
      instance.next = 0;
      instance.shift.address += instance.stride;
      --instance.iterations;
    } while (instance.iterations != 0 && body[instance.next].opcode != Opcode::kEventWait);
    if (instance.iterations == 0) {
      instance = instances_.back();
      instances_.pop_back();
    }
  }
}

}  // namespace hcomm::ccu
