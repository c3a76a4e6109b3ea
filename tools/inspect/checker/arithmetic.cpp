// The Interpreter's steps that compute. Each records its result as a fold of its operands.
#include <algorithm>

#include "checker/interpreter.h"

namespace hcomm::inspect {

void Interpreter::run(const plan::Reduce& step) {
  const uint64_t bytes = cursor_.valueOf(step.bytes);
  if (bytes == 0) return;
  const plan::Plan& plan = cursor_.plan();
  requireTypeOfCall();
  requireWellFormed(std::ssize(step.sources) == plan.ranks, "a Reduce needs one source per rank");
  requireWellFormed(step.streamed <= step.outputs.size(),
                    "a Reduce streams more outputs than it has");
  fold(step.sources, step.outputs, bytes, {plan.type, plan.op, factorsOf(step)});
}

void Interpreter::run(const plan::WeightedSum& step) {
  const uint64_t bytes = cursor_.valueOf(step.bytes);
  if (bytes == 0) return;
  std::vector<plan::Address> rows;
  Formula formula{cursor_.plan().type, cursor_.plan().op};
  for (const auto& [row, weight] : cursor_.termsOf(step)) {
    rows.push_back(row);
    formula.weights.push_back(weight);
  }
  if (rows.empty()) return write(resolve(step.to, bytes), {{Content::byte(0), bytes}});
  fold(rows, {step.to}, bytes, formula);
}

void Interpreter::run(const plan::Quantise& step) {
  const plan::Plan& plan = cursor_.plan();
  const uint64_t bytes = cursor_.valueOf(step.bytes);
  requireWellFormed(plan.quantisation != Quantisation::kNone && bytes != 0,
                    "a Quantise needs a row, and a Plan that names the form");
  const Extent from = readElements(step.from, bytes);
  const Extent to =
      resolve(step.to, QuantisedRow{plan.quantisation, bytes / sizeOf(plan.type)}.bytes());
  if (memory_.overlap(to, from)) {
    cursor_.fail(FaultKind::kOverlap, "a Quantise overwrites its source", to);
  }
  Folds::Fold row{
      .formula = {.type = plan.type, .quantisation = plan.quantisation, .rowBytes = bytes}};
  for (const Run& run : runsOf(from)) row.operands.push_back(run.first);
  write(to, {{memory_.folds().of(state_.number, std::move(row)), to.bytes()}});
}

// Factors in the headers are checked against their owners' here, so the Formula leaves them out.
std::vector<uint64_t> Interpreter::factorsOf(const plan::Reduce& step) {
  std::vector<uint64_t> factors;
  if (cursor_.plan().op != ReduceOp::kPreMulSum) return factors;
  for (int index = 0; index < cursor_.plan().ranks; ++index) {
    if (step.factors) {
      plan::Address word = *step.factors;
      word.offset.constant += index * kWord;
      factors.push_back(loadWord(read(word, kWord)));
    } else {
      requireWord(index, plan::kFactorOffset, state_.call[index].table.at(table::kFactor),
                  "its factor");
    }
  }
  return factors;
}

void Interpreter::fold(const std::vector<plan::Address>& sources,
                       const std::vector<plan::Address>& outputs, uint64_t bytes,
                       const Formula& formula, const plan::ReducePartial* partialStep) {
  const size_t partials = partialStep != nullptr ? partialStep->partials.size() : 0;
  const bool finishes = partialStep == nullptr || partialStep->finishes;
  const uint64_t widening = wideningOf(cursor_.plan().type);
  std::vector<Extent> extents;
  extents.reserve(partials + sources.size());
  for (size_t index = 0; index < partials; ++index) {
    extents.push_back(readElements(partialStep->partials[index], bytes * widening));
  }
  for (const plan::Address& source : sources) extents.push_back(readElements(source, bytes));

  // The result starts a new run wherever any operand does.
  std::vector<Run> runs;
  for (uint64_t done = 0, length = 0; done < bytes; done += length) {
    length = bytes - done;
    std::vector<Content> operands;
    operands.reserve(extents.size());
    for (size_t index = 0; index < extents.size(); ++index) {
      const bool isPartial = index < partials;
      const Run run =
          isPartial ? partialAt(extents[index], done) : elementsAt(extents[index], done);
      if (partialStep != nullptr && !isPartial)
        requireFactor(*partialStep, index - partials, run.first);
      length = std::min(length, run.bytes);
      if (index == 0 && isPartial) {
        operands = memory_.folds().behind(run.first).operands;
      } else {
        operands.push_back(run.first);
      }
    }
    const Content result = memory_.folds().of(state_.number, {std::move(operands), formula});
    const Content partial{Content::Kind::kPartial, result.call, result.id,
                          result.position * widening};
    runs.push_back(finishes ? Run{result, length} : Run{partial, length * widening});
  }

  for (const plan::Address& output : outputs) {
    const Extent to = resolve(output, finishes ? bytes : bytes * widening);
    // A kernel reads an element of every source before it writes that element, and does not read
    // ahead. So an output may be exactly a source, but may not overlap one in any other way.
    for (const Extent& source : extents) {
      if (memory_.overlap(to, source) && memory_.rangeOf(to) != memory_.rangeOf(source)) {
        cursor_.fail(FaultKind::kOverlap, "an output overlaps a source without being it", to);
      }
    }
    write(to, runs);
  }
}

Run Interpreter::elementsAt(const Extent& source, uint64_t skipped) const {
  const Run run = memory_.runAt(source, skipped);
  const bool isData = run.first.kind == Content::Kind::kUsers;
  if (isData && (run.first.position - skipped) % sizeOf(cursor_.plan().type) != 0) {
    cursor_.fail(FaultKind::kMalformed, "a source starts inside an element", source);
  }
  if (run.first.kind == Content::Kind::kPartial) {
    cursor_.fail(FaultKind::kWrongResult, "a partial is taken for elements", source);
  }
  return run;
}

void Interpreter::requireTypeOfCall() const {
  const Signature signature = state_.call[actor_.site.rank].launch.signature;
  requireWellFormed(cursor_.plan().type == signature.type() && cursor_.plan().op == signature.op(),
                    "the Plan's type or operator is not the call's");
}

Extent Interpreter::readElements(const plan::Address& address, uint64_t bytes) {
  requireWellFormed(bytes % sizeOf(cursor_.plan().type) == 0, "a source ends inside an element");
  requireWellFormed(!isPrivate(address.region), "only a Copy can read a private input");
  return read(address, bytes);
}

}  // namespace hcomm::inspect
