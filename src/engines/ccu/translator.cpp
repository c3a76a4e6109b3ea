#include "engines/ccu/translator.h"

#include "core/error.h"

namespace hcomm::ccu {

std::vector<Instruction> translate(const Recording& recording, const PerResource<Run>& grant) {
  for (size_t kind = 0; kind < recording.needs.size(); ++kind) {
    if (recording.needs[kind] > grant[kind].count) {
      fail(hcommInternalError, "a CCU kernel needs more of resource {} than it was granted", kind);
    }
  }
  std::vector<Instruction> code = recording.arguments;
  code.insert(code.end(), recording.body.begin(), recording.body.end());
  if (code.size() > kInstructionsPerDie) {
    fail(hcommInternalError, "a CCU kernel of {} instructions cannot fit on a die", code.size());
  }

  const auto relocate = [&](Id& id, Resource resource) {
    if (id != kNone) id += grant(resource).first;
  };
  const auto relocateRegister = [&](Id& id) {
    relocate(id, id < kFirstAddress ? Resource::kVariable : Resource::kAddress);
  };
  for (Instruction& op : code) {
    for (Id* id : {&op.result, &op.a, &op.b}) relocateRegister(*id);
    for (Endpoint* end : {&op.to, &op.from}) {
      relocate(end->id, end->isBuffer() ? Resource::kBuffer : Resource::kAddress);
      relocateRegister(end->token);
    }
    relocate(op.event, Resource::kEvent);
    if (op.opcode == Opcode::kJump || op.opcode == Opcode::kCall) {
      op.number = recording.arguments.size() + recording.labels[op.number];
    }
  }
  return code;
}

}  // namespace hcomm::ccu
