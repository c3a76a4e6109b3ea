// The CCU's language. Its calls run nothing: they record a kernel, for the translator.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "device/ccu/die.h"
#include "device/ccu/isa.h"

namespace hcomm::ccu {

// Until translation, ids count from 0 within the kernel, and jumps name labels.
struct Recording {
  std::vector<Instruction> arguments;  // The kLoadArgs, which go to the entry.
  std::vector<Instruction> body;
  std::vector<size_t> labels;  // Where each one stands in the body.
  PerResource<uint32_t> needs{};
};

struct Register {
  Id id = kNone;
};
struct Variable : Register {};
struct Address : Register {};
struct Event {
  Id id;
};

// A register or a constant.
struct Operand {
  Operand(Register in) : reg(in) {}             // NOLINT(*-explicit-*)
  Operand(uint64_t value) : constant(value) {}  // NOLINT(*-explicit-*)

  Register reg;
  uint64_t constant = 0;
};

// Where a transfer reads or writes.
struct Place {
  static Place memory(Address address, Variable token) { return {{address.id, token.id}}; }
  static Place buffer(Id id) { return {{id, kNone}}; }
  // The same place, holding elements in their accumulator type.
  Place widened() const { return {end, true}; }

  Endpoint end;
  bool wide = false;
};

struct Transfer {
  Place to, from;
  Variable bytes;
  Event event;  // Gets `mask` when the transfer is done.
  uint16_t mask = 1;
  DataType type = DataType::kUint8;
  ReduceOp op = ReduceOp::kSum;
  uint64_t parameter = 0;  // The divisor when narrowing; otherwise the source's rank.
  bool streamed = false;
};

class Recorder {
 public:
  using Body = std::function<void()>;
  struct Condition {
    Register left;
    Comparison comparison;
    Operand right;
  };
  struct Func {
    uint16_t label;
  };
  struct Loop {
    Variable config;
    Body body;
  };

  // Each takes a resource for the rest of the kernel.
  Variable variable() { return {{take(Resource::kVariable, 1)}}; }
  Address address() { return {{static_cast<Id>(kFirstAddress + take(Resource::kAddress, 1))}}; }
  Event events(uint32_t count) { return {take(Resource::kEvent, count)}; }
  Id buffers(uint32_t count) { return take(Resource::kBuffer, count); }

  void loadArg(Register result, uint64_t argument);
  void assign(Register result, Operand value) { compute(result, {}, Alu::kAdd, value); }
  void compute(Register result, Register left, Alu op, Operand right);
  void load(Variable result, Place from);
  void store(Place to, Operand value);

  void copy(const Transfer& transfer);
  void read(const Transfer& transfer, int peer);  // From the peer's private memory.
  void reduce(const Transfer& transfer, int sources);
  void eventWait(Event event, uint16_t mask);

  void when(const Condition& condition, const Body& body);
  void repeatWhile(const Condition& condition, const Body& body);
  Func func(const Body& body);  // Emitted once. It may not call another.
  void call(Func func);
  void loopGroup(Variable parallelConfig, Variable offsetConfig, uint32_t mostInstances,
                 std::span<const Loop> loops);

  void signal() { emit({.opcode = Opcode::kSignal}); }
  void await() { emit({.opcode = Opcode::kAwait}); }
  void locate(Place result, int peer, int buffer);
  void expect(int peer, Register sent, Operand expected);

  Recording finish();

 private:
  Id take(Resource resource, uint32_t count);
  void emit(const Instruction& instruction) { recording_.body.push_back(instruction); }
  void emitAround(const Instruction& opening, const Body& body);
  uint16_t newLabel();
  void bind(uint16_t label) { recording_.labels[label] = recording_.body.size(); }
  void jump(uint16_t label);
  void jumpUnless(const Condition& condition, uint16_t label);

  Recording recording_;
};

}  // namespace hcomm::ccu
