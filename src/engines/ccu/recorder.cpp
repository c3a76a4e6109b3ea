#include "engines/ccu/recorder.h"

#include <algorithm>
#include <utility>

namespace hcomm::ccu {
namespace {

Instruction withOperands(Instruction instruction, Register x, Operand y) {
  instruction.a = x.id;
  instruction.b = y.reg.id;
  instruction.immediate = y.constant;
  return instruction;
}

Instruction encode(Opcode opcode, const Transfer& transfer, int number, int mode = 0) {
  mode |= (transfer.to.wide ? kToWide : 0) | (transfer.from.wide ? kFromWide : 0) |
          (transfer.streamed ? kStreamed : 0);
  return {.opcode = opcode,
          .mode = static_cast<uint8_t>(mode),
          .type = transfer.type,
          .op = transfer.op,
          .a = transfer.bytes.id,
          .event = transfer.event.id,
          .mask = transfer.mask,
          .number = static_cast<uint16_t>(number),
          .to = transfer.to.end,
          .from = transfer.from.end,
          .immediate = transfer.parameter};
}

Comparison opposite(Comparison comparison) {
  switch (comparison) {
    case Comparison::kEqual: return Comparison::kNotEqual;
    case Comparison::kNotEqual: return Comparison::kEqual;
    case Comparison::kLess: return Comparison::kGreaterOrEqual;
    default: return Comparison::kLess;
  }
}

}  // namespace

Id Recorder::take(Resource resource, uint32_t count) {
  return std::exchange(recording_.needs(resource), recording_.needs(resource) + count);
}

void Recorder::loadArg(Register result, uint64_t argument) {
  recording_.arguments.push_back(
      {.opcode = Opcode::kLoadArg, .result = result.id, .immediate = argument});
}

void Recorder::compute(Register result, Register left, Alu op, Operand right) {
  emit(withOperands(
      {.opcode = Opcode::kCompute, .mode = static_cast<uint8_t>(op), .result = result.id}, left,
      right));
}

void Recorder::load(Variable result, Place from) {
  emit({.opcode = Opcode::kLoad, .result = result.id, .from = from.end});
}

void Recorder::store(Place to, Operand value) {
  emit(withOperands({.opcode = Opcode::kStore, .to = to.end}, {}, value));
}

void Recorder::copy(const Transfer& transfer) { emit(encode(Opcode::kMove, transfer, 0)); }

void Recorder::read(const Transfer& transfer, int peer) {
  emit(encode(Opcode::kMove, transfer, peer, kRemote));
}

void Recorder::reduce(const Transfer& transfer, int sources) {
  emit(encode(Opcode::kReduce, transfer, sources));
}

void Recorder::eventWait(Event event, uint16_t mask) {
  emit({.opcode = Opcode::kEventWait, .event = event.id, .mask = mask});
}

void Recorder::when(const Condition& condition, const Body& body) {
  const uint16_t after = newLabel();
  jumpUnless(condition, after);
  body();
  bind(after);
}

void Recorder::repeatWhile(const Condition& condition, const Body& body) {
  const uint16_t test = newLabel();
  when(condition, [&] {
    // The label goes on the test that when() has just emitted.
    recording_.labels[test] = recording_.body.size() - 1;
    body();
    jump(test);
  });
}

Recorder::Func Recorder::func(const Body& body) {
  const Func func{newLabel()};
  const uint16_t after = newLabel();
  jump(after);
  bind(func.label);
  body();
  emit({.opcode = Opcode::kReturn});
  bind(after);
  return func;
}

void Recorder::call(Func func) { emit({.opcode = Opcode::kCall, .number = func.label}); }

void Recorder::loopGroup(Variable parallelConfig, Variable offsetConfig, uint32_t mostInstances,
                         std::span<const Loop> loops) {
  uint32_t& engines = recording_.needs(Resource::kLoopEngine);
  engines = std::max(engines, mostInstances);
  emitAround(withOperands({.opcode = Opcode::kLoopGroup}, parallelConfig, offsetConfig), [&] {
    for (const Loop& loop : loops) {
      emitAround({.opcode = Opcode::kLoop, .a = loop.config.id}, loop.body);
    }
  });
}

void Recorder::locate(Place result, int peer, int buffer) {
  emit({.opcode = Opcode::kLocate,
        .number = static_cast<uint16_t>(peer),
        .to = result.end,
        .immediate = static_cast<uint64_t>(buffer)});
}

void Recorder::expect(int peer, Register sent, Operand expected) {
  emit(withOperands({.opcode = Opcode::kExpect, .number = static_cast<uint16_t>(peer)}, sent,
                    expected));
}

Recording Recorder::finish() {
  emit({.opcode = Opcode::kEnd});
  return std::move(recording_);
}

// `opening` gets the length of the body as its number.
void Recorder::emitAround(const Instruction& opening, const Body& body) {
  emit(opening);
  const size_t start = recording_.body.size();
  body();
  recording_.body[start - 1].number = recording_.body.size() - start;
}

uint16_t Recorder::newLabel() {
  recording_.labels.emplace_back();
  return recording_.labels.size() - 1;
}

void Recorder::jump(uint16_t label) { emit({.opcode = Opcode::kJump, .number = label}); }

void Recorder::jumpUnless(const Condition& condition, uint16_t label) {
  const auto mode = static_cast<uint8_t>(opposite(condition.comparison));
  emit(withOperands({.opcode = Opcode::kJump, .mode = mode, .number = label}, condition.left,
                    condition.right));
}

}  // namespace hcomm::ccu
