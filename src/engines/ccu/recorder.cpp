#include "engines/ccu/recorder.h"

#include <algorithm>
#include <utility>

#include "device/ccu/errors.h"

namespace hcomm::ccu {
namespace {

Instruction encode(Opcode opcode, const Transfer& transfer, int number, int mode = 0) {
  mode |= (transfer.to.wide ? kToWide : 0) | (transfer.from.wide ? kFromWide : 0) |
          (transfer.streamed ? kStreamed : 0);
  for (const auto& [place, remote] :
       {std::pair(transfer.to, kToPeer), {transfer.from, kFromPeer}}) {
    if (place.channel == kNone) continue;
    mode |= remote;
    number = place.channel;
  }
  return {.opcode = opcode,
          .mode = static_cast<uint8_t>(mode),
          .type = transfer.type,
          .op = transfer.op,
          .result = transfer.factor.id,
          .a = transfer.bytes.id,
          .b = transfer.counter.id,
          .event = transfer.event.id,
          .mask = transfer.mask,
          .number = static_cast<uint16_t>(number),
          .to = transfer.to.end,
          .from = transfer.from.end,
          .immediate = transfer.parameter};
}

Instruction encode(Opcode opcode, NotifySlot slot) {
  if (slot.slot >= kSlots) {
    refuse(HCOMM_CCU_E_PARA, "notify slot {} is not one of a channel's {}", slot.slot, kSlots);
  }
  return {.opcode = opcode,
          .mode = static_cast<uint8_t>(slot.slot),
          .mask = slot.mask,
          .number = slot.channel};
}

// Null if the first generation has it.
const char* lackedByFirstGeneration(const Instruction& op) {
  if (op.opcode == Opcode::kCompute &&
      (static_cast<Alu>(op.mode) != Alu::kAdd || (op.a != kNone && op.b == kNone))) {
    return "arithmetic other than assigning and adding two registers";
  }
  if (op.opcode == Opcode::kJump &&
      (static_cast<Comparison>(op.mode) > Comparison::kNotEqual || op.b != kNone)) {
    return "comparisons other than == and != with a constant";
  }
  return op.opcode == Opcode::kMove && op.b != kNone ? "cascade counters" : nullptr;
}

}  // namespace

Recorder::Recorder(std::string name, int generation) : generation_(generation) {
  recording_.symbols.name = std::move(name);
  recording_.needs(Resource::kMission) = 1;
}

void Recorder::at(std::string_view file, int line) {
  std::vector<std::string>& files = recording_.symbols.files;
  origin_ = {static_cast<uint32_t>(std::ranges::find(files, file) - files.begin()), line};
  if (origin_.file == files.size()) files.emplace_back(file);
}

Id Recorder::take(Resource resource, uint32_t count) {
  if (resource == Resource::kCounter && generation_ == 1) {
    refuse(HCOMM_CCU_E_NOT_SUPPORT, "generation 1 (HCOMM_CCU_GENERATION) lacks cascade counters");
  }
  uint32_t& taken = recording_.needs(resource);
  if (count > kPerDie(resource) - taken) {
    refuse(HCOMM_CCU_E_UNAVAIL, "the kernel needs more than a die's {} {} ids", kPerDie(resource),
           kResourceNames[static_cast<size_t>(resource)]);
  }
  const Run run{std::exchange(taken, taken + count), count};
  if (resource == Resource::kEvent) recording_.symbols.eventArrays.push_back(run);
  if (resource == Resource::kBuffer) recording_.symbols.bufferArrays.push_back(run);
  return run.first + (resource == Resource::kAddress ? kFirstAddress : 0);
}

Register Recorder::inRegister(Operand operand) {
  if (operand.reg.id != kNone) return operand.reg;
  if (!scratch_) scratch_ = variable();
  assign(*scratch_, operand);
  return *scratch_;
}

void Recorder::loadArg(Register result, uint64_t argument) {
  recording_.entry.push_back(
      {{.opcode = Opcode::kLoadArg, .result = result.id, .immediate = argument}, origin_});
  recording_.arguments = std::max<size_t>(recording_.arguments, argument + 1);
}

void Recorder::copy(const Transfer& transfer) { emit(encode(Opcode::kMove, transfer, 0)); }

void Recorder::read(const Transfer& transfer, int peer) {
  emit(encode(Opcode::kMove, transfer, peer, kFromPrivate));
}

void Recorder::reduce(const Transfer& transfer, int sources) {
  if (sources < 1 || sources >= (transfer.from.end.isBuffer() ? kMostBuffersReduced : 2)) {
    refuse(HCOMM_CCU_E_PARA, "a reduction cannot have {} operands", sources + 1);
  }
  emit(encode(Opcode::kReduce, transfer, sources));
}

void Recorder::notify(NotifySlot slot, Register value, uint32_t variableSlot) {
  emit(withOperands(encode(Opcode::kNotify, slot), value, variableSlot));
}

void Recorder::notifyWait(NotifySlot slot) { emit(encode(Opcode::kNotifyWait, slot)); }

Recording Recorder::finish() {
  requireNoEndedDo();
  if (!blocks_.empty()) refuse(HCOMM_CCU_E_INTERNAL, "the kernel ends inside a block");
  origin_ = {};
  emit({.opcode = Opcode::kEnd});
  take(Resource::kInstruction, recording_.entry.size() + recording_.body.size());
  return std::move(recording_);
}

Instruction Recorder::withOperands(Instruction instruction, Register x, Operand y) {
  instruction.a = x.id;
  instruction.b = y.reg.id;
  instruction.immediate = y.constant;
  return instruction;
}

void Recorder::emit(const Instruction& instruction) {
  requireNoEndedDo();
  const Opcode opcode = instruction.opcode;
  if (isIn(Block::kLoop) && !isTransfer(opcode) && opcode != Opcode::kEventWait &&
      opcode != Opcode::kCompute) {
    refuse(HCOMM_CCU_E_NOT_SUPPORT,
           "a Loop may hold only transfers, reductions, EventWait and arithmetic");
  }
  if (const char* lacked = generation_ == 1 ? lackedByFirstGeneration(instruction) : nullptr) {
    refuse(HCOMM_CCU_E_NOT_SUPPORT, "generation 1 (HCOMM_CCU_GENERATION) lacks {}", lacked);
  }
  if (recording_.body.size() >= kPerDie(Resource::kInstruction)) {
    refuse(HCOMM_CCU_E_UNAVAIL, "the kernel needs more than a die's {} instructions",
           kPerDie(Resource::kInstruction));
  }
  endedIf_.reset();
  recording_.body.push_back({instruction, origin_});
}

}  // namespace hcomm::ccu
