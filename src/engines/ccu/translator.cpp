#include "engines/ccu/translator.h"

#include "core/error.h"
#include "device/ccu/fusion.h"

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
