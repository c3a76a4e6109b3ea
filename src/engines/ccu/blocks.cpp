// The part of the Recorder that nests: control flow, Funcs, Loops and their groups.
#include <algorithm>
#include <utility>

#include "device/ccu/errors.h"
#include "engines/ccu/recorder.h"

namespace hcomm::ccu {

void Recorder::beginIf(const Condition& condition) {
  jumpUnless(condition, open(Block::kIf, "CCU_IF").after);
}

// The if's conditional jump is rebound to land after the jump that skips the else.
void Recorder::beginElse() {
  const std::optional<Block> taken = endedIf_;
  const uint16_t after = open(Block::kElse, "CCU_ELSE").after;
  if (!taken) refuse(HCOMM_CCU_E_INTERNAL, "CCU_ELSE must come straight after a CCU_IF");
  jump(after);
  bind(taken->after);
}

void Recorder::beginDo() {
  Block& block = open(Block::kDo, "CCU_DO");
  block.head = newLabel();
  bind(block.head);
}

void Recorder::beginWhile() {
  if (!isIn(Block::kEndedDo)) {
    requireControlFlow("CCU_WHILE");
    beginDo();
  }
  blocks_.back().kind = Block::kWhile;
}

void Recorder::test(const Condition& condition) {
  requireControlFlow("a test");
  if (!isIn(Block::kWhile)) refuse(HCOMM_CCU_E_INTERNAL, "a test must be directly in a while");
  jumpUnless(condition, blocks_.back().after);
}

// No Func can call itself, so one register of its own can hold its return address.
Recorder::Func Recorder::beginFunc() {
  Block& block = open(Block::kFunc, "CallFunc");
  block.func = funcs_.size();
  jump(block.after);
  funcs_.push_back({newLabel(), variable()});
  bind(funcs_.back().label);
  return {block.func};
}

Recorder::Loop Recorder::beginLoop(Operand config) {
  requireControlFlow("a Loop");
  emit(withOperands({.opcode = Opcode::kLoop}, {}, config));
  blocks_.push_back({Block::kLoop, recording_.body.size() - 1});
  return {loops_.size()};
}

void Recorder::end() {
  requireNoEndedDo();
  if (blocks_.empty()) refuse(HCOMM_CCU_E_INTERNAL, "no block is open");
  const Block block = blocks_.back();
  std::vector<Recorded>& body = recording_.body;
  const std::optional<Block> innerIf = std::exchange(endedIf_, std::nullopt);
  switch (block.kind) {
    case Block::kIf: endedIf_ = block; break;
    case Block::kElse: endedIf_ = innerIf; break;  // So that else-ifs can form a chain.
    case Block::kDo:
    case Block::kEndedDo: blocks_.back().kind = Block::kEndedDo; return;
    case Block::kWhile: jump(block.head); break;
    case Block::kFunc:
      emit({.opcode = Opcode::kReturn, .a = funcs_[block.func].link.id});
      funcs_[block.func].ended = true;
      break;
    case Block::kLoop:
      body[block.start].instruction.number = body.size() - block.start - 1;
      loops_.emplace_back(body.begin() + block.start, body.end());
      body.resize(block.start);
      blocks_.pop_back();
      return;
  }
  bind(block.after);
  blocks_.pop_back();
}

void Recorder::call(Func func) {
  requireControlFlow("CallFunc");
  const FuncEntry& entry = funcs_[func.index];
  if (!entry.ended) refuse(HCOMM_CCU_E_PARA, "a Func cannot call itself");
  emit({.opcode = Opcode::kCall, .result = entry.link.id, .number = entry.label});
}

void Recorder::loopGroup(Operand parallelConfig, Operand offsetConfig, uint32_t mostInstances,
                         std::span<const Loop> loops) {
  requireControlFlow("a LoopGroup");
  if (mostInstances == 0 || mostInstances > kMostInstances) {
    refuse(HCOMM_CCU_E_PARA, "maxLoopNum is {}, but must be from 1 to {}", mostInstances,
           kMostInstances);
  }
  if (loops.empty() || loops.size() > kLoops.most()) {
    refuse(HCOMM_CCU_E_PARA, "a LoopGroup holds from 1 to {} loops, not {}", kLoops.most(),
           loops.size());
  }
  if (parallelConfig.reg.id == kNone) {
    const uint64_t word = parallelConfig.constant;
    const uint64_t cloned = kLoops.of(word) - std::min(kLoops.of(word), kFirstCloned.of(word));
    const uint64_t instances = kLoops.of(word) + cloned * kCopies.of(word);
    if (instances > mostInstances) {
      refuse(HCOMM_CCU_E_PARA, "maxLoopNum is {}, but the group has {} instances", mostInstances,
             instances);
    }
  }
  uint32_t& engines = recording_.needs(Resource::kLoopEngine);
  engines = std::max(engines, mostInstances);

  emit(withOperands({.opcode = Opcode::kLoopGroup, .mask = static_cast<uint16_t>(mostInstances)},
                    inRegister(parallelConfig), offsetConfig));
  std::vector<Recorded>& body = recording_.body;
  const size_t start = body.size();
  for (const Loop loop : loops) {
    const std::vector<Recorded> taken = std::exchange(loops_[loop.index], {});
    if (taken.empty()) refuse(HCOMM_CCU_E_PARA, "a Loop can be in only one group, and only once");
    body.insert(body.end(), taken.begin(), taken.end());
  }
  body[start - 1].instruction.number = body.size() - start;
}

void Recorder::when(const Condition& condition, const Body& body) {
  beginIf(condition);
  body();
  end();
}

void Recorder::repeatWhile(const Condition& condition, const Body& body) {
  beginWhile();
  test(condition);
  body();
  end();
}

Recorder::Func Recorder::func(const Body& body) {
  const Func made = beginFunc();
  body();
  end();
  return made;
}

Recorder::Loop Recorder::loop(Operand config, const Body& body) {
  const Loop made = beginLoop(config);
  body();
  end();
  return made;
}

void Recorder::requireNoEndedDo() const {
  if (isIn(Block::kEndedDo)) {
    refuse(HCOMM_CCU_E_INTERNAL, "CCU_WHILE must come straight after a CCU_DO");
  }
}

void Recorder::requireControlFlow(const char* what) const {
  requireNoEndedDo();
  if (isIn(Block::kLoop)) refuse(HCOMM_CCU_E_INTERNAL, "{} cannot be inside a Loop", what);
}

Recorder::Block& Recorder::open(Block::Kind kind, const char* what) {
  requireControlFlow(what);
  endedIf_.reset();
  return blocks_.emplace_back(Block{kind, recording_.body.size(), newLabel()});
}

// Each label needs an instruction, or lies next to one that does, so there are fewer than 65536.
uint16_t Recorder::newLabel() {
  recording_.labels.emplace_back();
  return recording_.labels.size() - 1;
}

void Recorder::jumpUnless(const Condition& condition, uint16_t label) {
  const auto mode = static_cast<uint8_t>(opposite(condition.comparison));
  emit(withOperands({.opcode = Opcode::kJump, .mode = mode, .number = label}, condition.left,
                    condition.right));
}

}  // namespace hcomm::ccu
