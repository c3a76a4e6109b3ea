// Writes a Plan from code that reads like the algorithm it describes.
#pragma once

#include <concepts>
#include <utility>

#include "core/plan.h"

namespace hcomm::plan {

inline Address input() { return {Region::kInput}; }
inline Address output() { return {Region::kOutput}; }
inline Address callTable() { return {Region::kTable}; }
inline Address payloadOf(int rank) { return {Region::kPayload, rank}; }
inline Address stageOf(int rank) { return {Region::kStage, rank}; }

class Builder {
 public:
  Builder(int ranks, DataType type, ReduceOp op);

  // Arithmetic. What is constant is folded, and the rest takes a register until its scope ends.
  Value compute(Alu op, Value a, Value b);
  Value add(Value a, Value b) { return compute(Alu::kAdd, a, b); }
  Value mul(Value a, Value b) { return compute(Alu::kMul, a, b); }
  Value min(Value a, Value b) { return compute(Alu::kMin, a, b); }
  // How much of `length` lies beyond `start`, which may be past its end.
  Value beyond(Value length, Value start) { return compute(Alu::kSub, length, min(length, start)); }
  Address at(Address base, Value offset);

  Value load(Address from);
  // Raises `loaded`, which load() returned, to at least `floor`.
  void raise(Value loaded, Value floor);

  void store(Address to, Value value) { append(Store{to, value}); }
  void copy(Address to, Address from, Value bytes, bool streamed = false) {
    append(Copy{to, from, bytes, streamed});
  }
  void reduce(std::vector<Address> outputs, std::vector<Address> sources, Value bytes,
              uint32_t streamed) {
    append(Reduce{std::move(sources), std::move(outputs), bytes, streamed});
  }
  void expect(int peer, Value sent, Value expected) { append(Expect{peer, sent, expected}); }
  void signal() { append(Signal{}); }
  void wait() { append(Wait{}); }
  void meet() {
    signal();
    wait();
  }

  // Frees, afterwards, the registers that `body` takes.
  void scope(std::invocable auto body) {
    const Register firstFree = firstFree_;
    body();
    firstFree_ = firstFree;
  }

  void loop(Value from, Value to, uint64_t step, std::invocable<Value> auto body) {
    scope([&] {
      const Register index = takeRegister();
      append(Loop{index, from, to, step});
      body(Value::in(index));
      append(EndLoop{});
    });
  }

  Plan& plan() { return plan_; }

 private:
  Register takeRegister();
  void append(Step step) { plan_.steps.push_back(std::move(step)); }

  Plan plan_;
  Register firstFree_ = kArguments;
};

}  // namespace hcomm::plan
