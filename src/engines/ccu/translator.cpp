#include "engines/ccu/translator.h"

#include <algorithm>
#include <map>

#include "core/error.h"

namespace hcomm::ccu {
namespace {

Instruction relocated(Instruction op, const Recording& recording, const Runs& grant) {
  const auto relocate = [&](Id& id, Resource resource) {
    if (id != kNone) id += grant(resource).first;
  };
  // A channel's slots belong to the channel, and are where they are.
  const auto relocateRegister = [&](Id& id) {
    if (id < kFirstSlot)
      relocate(id, id < kFirstAddress ? Resource::kVariable : Resource::kAddress);
  };
  for (Id* id : {&op.result, &op.a, &op.b}) relocateRegister(*id);
  for (Endpoint* end : {&op.to, &op.from}) {
    end->isBuffer() ? relocate(end->id, Resource::kBuffer) : relocateRegister(end->id);
    relocateRegister(end->token);
  }
  relocate(op.event, Resource::kEvent);
  switch (op.opcode) {
    case Opcode::kJump:
    case Opcode::kCall: op.number = recording.entry.size() + recording.labels[op.number]; break;
    case Opcode::kNameCounter:
    case Opcode::kCounterWait:
    case Opcode::kCounterClear: relocate(op.number, Resource::kCounter); break;
    default: break;
  }
  return op;
}

bool awaits(const Instruction& wait, const Instruction& transfer) {
  return wait.opcode == Opcode::kEventWait && wait.event == transfer.event &&
         wait.mask == transfer.mask;
}

// Whether checking both ends of a Loop says all about the iterations between. A whole reduction of
// memory has its alignment and overlap checked too.
bool isCheckedByItsEnds(const Instruction& op) {
  return op.opcode == Opcode::kMove ||
         (op.opcode == Opcode::kReduce && (op.to.isBuffer() || (op.mode & kToWide) != 0));
}

// Each iteration awaits just the bits that it has set.
bool isSelfContained(std::span<const Instruction> body) {
  std::map<Id, uint16_t> set;
  for (const Instruction& op : body) {
    if (isCheckedByItsEnds(op)) {
      set[op.event] |= op.mask;
    } else if (op.opcode == Opcode::kEventWait && (set[op.event] & op.mask) == op.mask) {
      set[op.event] &= ~op.mask;
    } else {
      return false;
    }
  }
  return std::ranges::all_of(set, [](const auto& event) { return event.second == 0; });
}

// Marks the runs of instructions that the machine can dispatch as one. No data moves differently.
// A fused transfer also does the EventWait that follows it. A fused Loop is nothing but transfers
// and the waits for them, so its operands are checked once, for its first and last iterations.
// Every instruction stays where it is, so a jump may land inside a run.
void fuse(std::span<Instruction> code) {
  for (size_t index = 0; index + 1 < code.size(); ++index) {
    Instruction& op = code[index];
    if (op.opcode == Opcode::kLoop) {
      if (isSelfContained(code.subspan(index + 1, op.number))) op.mode |= kFused;
      index += op.number;
    } else if (isTransfer(op.opcode) && awaits(code[index + 1], op)) {
      op.mode |= kFused;
    }
  }
}

}  // namespace

Microcode translate(const Recording& recording, const Runs& grant, const CcuConfig& config) {
  // Instruction space is the loader's concern.
  for (auto kind = static_cast<size_t>(Resource::kVariable); kind < grant.size(); ++kind) {
    if (recording.needs[kind] > grant[kind].count) {
      fail(hcommInternalError, "a CCU kernel needs more {} ids than it was granted",
           kResourceNames[kind]);
    }
  }
  Microcode kernel{.symbols = recording.symbols};
  kernel.symbols.needs = recording.needs;
  for (const auto* part : {&recording.entry, &recording.body}) {
    for (const auto& [op, origin] : *part) {
      kernel.code.push_back(relocated(op, recording, grant));
      kernel.symbols.origins.push_back(origin);
    }
  }
  for (Run& array : kernel.symbols.eventArrays) array.first += grant(Resource::kEvent).first;
  for (Run& array : kernel.symbols.bufferArrays) array.first += grant(Resource::kBuffer).first;
  if (config.fusion && !config.strict) fuse(kernel.code);
  return kernel;
}

}  // namespace hcomm::ccu
