#include "engines/expander.h"

#include <algorithm>
#include <bit>

#include "device/rank_threads.h"

namespace hcomm::engines {
namespace {

using device::Operand;
using device::TaskKind;

bool isKnown(const Operand& operand) { return operand.index == plan::kZero; }
bool isKnownEmpty(const Operand& bytes) { return isKnown(bytes) && bytes.constant == 0; }
bool isPlainCopy(const device::Task& task) {
  return task.kind == TaskKind::kCopy || task.kind == TaskKind::kFixedCopy;
}

}  // namespace

Expander::Expander(const plan::Launch& launch, const transport::Layout& layout)
    : plan_(*launch.plan), layout_(layout) {
  for (plan::Register reg = plan::kZero; reg < plan::kInput; ++reg) {
    define(reg, launch.arguments[reg]);
  }
}

bool Expander::next(device::TaskList& list) {
  list_ = &list;
  const size_t before = list.tasks.size();
  while (step_ < plan_.steps.size() && (list.tasks.size() == before || symbolicDepth_ != 0)) {
    std::visit([this](const auto& step) { expand(step); }, plan_.steps[step_++]);
  }
  return list.tasks.size() != before;
}

void Expander::expand(const plan::Compute& step) {
  const Operand a = operandOf(step.a);
  const Operand b = operandOf(step.b);
  if (isKnown(a) && isKnown(b)) {
    return define(step.result, evaluate(step.op, a.constant, b.constant));
  }
  known_[step.result] = false;
  emit({.kind = TaskKind::kCompute, .alu = step.op, .result = step.result, .a = a, .b = b});
}

void Expander::expand(const plan::Load& step) {
  emit({.kind = TaskKind::kLoad, .result = step.result, .a = operandOf(step.from)});
  known_[step.result] = false;
}

void Expander::expand(const plan::Store& step) {
  emit({.kind = TaskKind::kStore, .a = operandOf(step.to), .b = operandOf(step.value)});
}

void Expander::expand(const plan::Copy& step) {
  const Operand bytes = operandOf(step.bytes);
  if (isKnownEmpty(bytes)) return;
  const Operand to = operandOf(step.to);
  const Operand from = operandOf(step.from);
  const bool fixed = isKnown(to) && isKnown(from) && isKnown(bytes) &&
                     bytes.constant < device::RankThreads::kLeastBytes;
  if (plan_.normalises) noteArithmetic();
  const TaskKind kind = isPrivate(step.from.region)   ? TaskKind::kPull
                        : plan_.normalisesAt(step.to) ? TaskKind::kCopyAndNorm
                        : step.streamed               ? TaskKind::kStreamCopy
                        : fixed                       ? TaskKind::kFixedCopy
                                                      : TaskKind::kCopy;
  const device::Task task{
      .kind = kind, .peer = static_cast<uint16_t>(step.from.rank), .a = to, .b = from, .c = bytes};
  if (!mergeWithLastCopy(task)) emit(task);
}

// If the last task copies to the output from where `refill` copies the input to, the length that
// they have in common takes one pass.
bool Expander::mergeWithLastCopy(const device::Task& refill) {
  if (list_->tasks.empty()) return false;
  const device::Task last = list_->tasks.back();
  const bool streamed = last.kind == TaskKind::kStreamCopy;
  const bool lengthsCompare = last.c == refill.c || (isKnown(last.c) && isKnown(refill.c));
  if (!isPlainCopy(refill) || !(isPlainCopy(last) || streamed) || last.b != refill.a ||
      last.a.base != plan::kOutput || refill.b.base != plan::kInput || !lengthsCompare) {
    return false;
  }
  const Operand common = last.c.constant < refill.c.constant ? last.c : refill.c;
  const auto emitRestOf = [&](device::Task copy) {
    if (copy.c == common) return;
    copy.a.constant += common.constant;
    copy.b.constant += common.constant;
    copy.c.constant -= common.constant;
    emit(copy);
  };
  list_->tasks.pop_back();
  emitRestOf(last);
  emit({.kind = TaskKind::kCopyAndRefill,
        .streamed = static_cast<uint16_t>(streamed),
        .first = static_cast<uint32_t>(list_->operands.size()),
        .a = last.a,
        .b = last.b,
        .c = common});
  list_->operands.push_back(refill.b);
  emitRestOf(refill);
  return true;
}

void Expander::expand(const plan::Reduce& step) {
  const Operand bytes = operandOf(step.bytes);
  if (isKnownEmpty(bytes)) return;
  const auto first = static_cast<uint32_t>(list_->operands.size());
  for (const plan::Address& source : step.sources) list_->operands.push_back(operandOf(source));
  for (const plan::Address& output : step.outputs) list_->operands.push_back(operandOf(output));
  if (step.factors) list_->factors = operandOf(*step.factors);
  noteArithmetic();
  emit({.kind =
            plan_.normalisesAt(step.outputs.front()) ? TaskKind::kReduceAndNorm : TaskKind::kReduce,
        .sources = static_cast<uint16_t>(step.sources.size()),
        .outputs = static_cast<uint16_t>(step.outputs.size()),
        .streamed = static_cast<uint16_t>(step.streamed),
        .first = first,
        .c = bytes});
}

void Expander::expand(const plan::ReducePartial& step) {
  const Operand bytes = operandOf(step.bytes);
  if (isKnownEmpty(bytes)) return;
  const auto first = static_cast<uint32_t>(list_->operands.size());
  for (const auto* addresses : {&step.partials, &step.sources, &step.outputs}) {
    for (const plan::Address& address : *addresses) list_->operands.push_back(operandOf(address));
  }
  if (step.factors) list_->factors = operandOf(*step.factors);
  noteArithmetic();
  emit({.kind = step.finishes ? TaskKind::kFinish : TaskKind::kReducePartial,
        .sources = static_cast<uint16_t>(step.sources.size()),
        .outputs = static_cast<uint16_t>(step.outputs.size()),
        .first = first,
        .b = {.constant = step.partials.size()},
        .c = bytes});
}

void Expander::expand(const plan::Quantise& step) {
  noteArithmetic();
  emit({.kind = TaskKind::kQuantise,
        .a = operandOf(step.to),
        .b = operandOf(step.from),
        .c = operandOf(step.bytes)});
}

void Expander::expand(const plan::WeightedSum& step) {
  noteArithmetic();
  const auto first = static_cast<uint32_t>(list_->operands.size());
  list_->operands.push_back(operandOf(step.count));
  emit({.kind = TaskKind::kWeightedSum,
        .first = first,
        .a = operandOf(step.to),
        .b = operandOf(step.terms),
        .c = operandOf(step.bytes)});
}

void Expander::expand(const plan::Signal& step) {
  emit({.kind = TaskKind::kSignal, .first = step.gateways});
}

void Expander::expand(const plan::Wait& step) {
  emit({.kind = step.peers == plan::kEveryone ? TaskKind::kWait : TaskKind::kWaitFor,
        .first = step.peers,
        .a = {.constant = static_cast<uint64_t>(step.ahead)}});
}

void Expander::expand(const plan::Put& step) {
  emit({.kind = TaskKind::kPut,
        .a = operandOf(step.range),
        .b = operandOf(step.peer),
        .c = operandOf(step.bytes)});
}

void Expander::expand(const plan::CheckCount& step) {
  emit({.kind = TaskKind::kCheckCount,
        .peer = static_cast<uint16_t>(step.peer),
        .a = operandOf(step.sent),
        .b = operandOf(step.expected)});
}

void Expander::expand(const plan::Post& step) {
  emit({.kind = TaskKind::kPost, .a = operandOf(step.pairFlag), .b = operandOf(step.count)});
}

void Expander::expand(const plan::Await& step) {
  emit({.kind = TaskKind::kAwait,
        .a = operandOf(step.pairFlag),
        .b = operandOf(step.count),
        .c = operandOf(step.peer)});
}

void Expander::expand(const plan::Loop& step) {
  const Operand from = operandOf(step.from);
  const Operand to = operandOf(step.to);
  if (symbolicDepth_ == 0 && isKnown(from) && isKnown(to)) {
    if (from.constant >= to.constant) return skipLoop();
    define(step.index, from.constant);
  } else {
    ++symbolicDepth_;
    known_[step.index] = false;
    emit({.kind = TaskKind::kCompute, .alu = Alu::kAdd, .result = step.index, .a = from});
    emit({.kind = TaskKind::kBranch, .a = {.index = step.index}, .b = to});
  }
  loops_.at(depth_++) = {&step, step_, list_->tasks.size() - 1};
}

void Expander::expand(const plan::EndLoop& /*step*/) {
  const OpenLoop& open = loops_[depth_ - 1];
  const plan::Register index = open.loop->index;
  if (symbolicDepth_ == 0) {
    values_[index] += open.loop->step;
    if (values_[index] < operandOf(open.loop->to).constant) {
      step_ = open.step;
      return;
    }
  } else {
    --symbolicDepth_;
    emit({.kind = TaskKind::kCompute,
          .alu = Alu::kAdd,
          .result = index,
          .a = {.constant = open.loop->step, .index = index}});
    emit({.kind = TaskKind::kBranch, .first = static_cast<uint32_t>(open.task)});
    list_->tasks[open.task].first = list_->tasks.size();
  }
  --depth_;
}

void Expander::skipLoop() {
  for (int open = 1; open > 0; ++step_) {
    open += std::holds_alternative<plan::Loop>(plan_.steps[step_]) ? 1 : 0;
    open -= std::holds_alternative<plan::EndLoop>(plan_.steps[step_]) ? 1 : 0;
  }
}

Operand Expander::operandOf(plan::Value value) const {
  if (known_[value.reg]) return {.constant = values_[value.reg] + value.constant};
  return {.constant = value.constant, .index = value.reg};
}

Operand Expander::operandOf(const plan::Address& address) {
  Operand operand = operandOf(address.offset);
  switch (address.region) {
    case plan::Region::kRemoteInput:
    case plan::Region::kInput: operand.base = plan::kInput; break;
    case plan::Region::kOutput: operand.base = plan::kOutput; break;
    case plan::Region::kTable: operand.base = plan::kTable; break;
    case plan::Region::kPayload:
      operand.base = device::kHalfRegister;
      operand.constant += transport::Layout::payload(address.rank);
      break;
    case plan::Region::kWindow: operand.base = device::kHalfRegister; break;
    case plan::Region::kStages:
    case plan::Region::kStage:
      operand.base = device::stageRegister(address.rank);
      operand.constant += layout_.stage(address.rank);
      break;
    case plan::Region::kPeerInput: operand.base = locate(address.rank, 0); break;
    case plan::Region::kPeerOutput: operand.base = locate(address.rank, 1); break;
    case plan::Region::kPrivateInput:  // The peer publishes its address as its window offset.
      operand.base = device::peerBufferRegister(address.rank, 0);
      emit({.kind = TaskKind::kLoad,
            .result = operand.base,
            .a = operandOf(plan::Address{plan::Region::kPayload, address.rank})});
      break;
  }
  return operand;
}

plan::Register Expander::locate(int peer, int index) {
  const plan::Register result = device::peerBufferRegister(peer, index);
  auto located = located_[2 * peer + index];
  if (!located) {
    emit({.kind = TaskKind::kLocate,
          .result = result,
          .peer = static_cast<uint16_t>(peer),
          .a = {.constant = static_cast<uint64_t>(index)}});
    located = symbolicDepth_ == 0;  // The body of a symbolic loop may never run.
  }
  return result;
}

void Expander::define(plan::Register reg, uint64_t value) {
  values_[reg] = value;
  known_[reg] = true;
}

void Expander::noteArithmetic() {
  list_->fold = simd::foldKernel(plan_.type, plan_.op);
  list_->elementShift = std::countr_zero(sizeOf(plan_.type));
  list_->type = plan_.type;
  list_->op = plan_.op;
  list_->quantisation = plan_.quantisation;
}

}  // namespace hcomm::engines
