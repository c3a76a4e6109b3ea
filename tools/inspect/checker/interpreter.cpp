#include "checker/interpreter.h"

#include <fmt/core.h>

#include <algorithm>

#include "checker/rules.h"

namespace hcomm::inspect {

using plan::Region;

Interpreter::Interpreter(const Call& call, Memory& memory, int rank, uint32_t number, Round heard)
    : call_(call),
      own_(call[rank]),
      plan_(*own_.launch.plan),
      memory_(memory),
      actor_{{rank, number, {}, "an empty Plan"}, {{number, 0}, heard}} {
  std::ranges::copy(own_.launch.arguments, registers_.begin());
}

void Interpreter::advance() {
  while (!waiting_ && next_ < plan_.steps.size()) {
    const plan::Step& step = plan_.steps[next_];
    actor_.site.step = next_++;
    actor_.site.action = nameOf(step);
    std::visit([this](const auto& each) { run(each); }, step);
  }
  if (!waiting_ && !openLoops_.empty()) fail(FaultKind::kMalformed, "a Loop has no EndLoop");
}

void Interpreter::release() {
  actor_.clock.heard = actor_.clock.signalled;
  waiting_ = false;
}

void Interpreter::run(const plan::Compute& step) {
  define(step.result, evaluate(step.op, valueOf(step.a), valueOf(step.b)));
}

void Interpreter::run(const plan::Load& step) {
  if (step.from.region != Region::kTable) {
    return define(step.result, loadWord(read(step.from, kWord)));
  }
  const uint64_t offset = valueOf(step.from.offset);
  const Extent word{Region::kTable, actor_.site.rank, offset, offset + kWord};
  requireInBounds(call_, actor_.site, word);
  if (offset % kWord != 0) fail(FaultKind::kWrongWord, "the Load straddles two words", word);
  define(step.result, own_.table.at(offset / kWord));
}

void Interpreter::run(const plan::Store& step) {
  write(resolve(step.to, kWord), {{Content::word(actor_.site.call, valueOf(step.value)), kWord}});
}

void Interpreter::run(const plan::Copy& step) {
  const uint64_t bytes = valueOf(step.bytes);
  if (bytes == 0) return;
  const Extent from = read(step.from, bytes);
  const Extent to = resolve(step.to, bytes);
  if (memory_.overlap(to, from)) fail(FaultKind::kOverlap, "a Copy overwrites its source", to);
  std::vector<Run> runs;
  for (uint64_t done = 0; done < bytes; done += runs.back().bytes) {
    runs.push_back(memory_.runAt(from, done));
  }
  write(to, runs);
}

void Interpreter::run(const plan::Reduce& step) {
  const uint64_t bytes = valueOf(step.bytes);
  if (bytes == 0) return;
  requireFoldable(step, bytes);
  std::vector<Extent> sources;
  sources.reserve(step.sources.size());
  for (const plan::Address& source : step.sources) sources.push_back(read(source, bytes));
  const std::vector<Run> runs = fold(sources);
  for (const plan::Address& output : step.outputs) {
    const Extent to = resolve(output, bytes);
    // A kernel reads an element of every source before it writes that element, and no further.
    for (const Extent& source : sources) {
      if (memory_.overlap(to, source) && memory_.rangeOf(to) != memory_.rangeOf(source)) {
        fail(FaultKind::kOverlap, "an output overlaps a source without being it", to);
      }
    }
    write(to, runs);
  }
}

void Interpreter::run(const plan::Signal& /*step*/) { ++actor_.clock.signalled.number; }

void Interpreter::run(const plan::Wait& /*step*/) {
  if (actor_.clock.signalled.number == 0) {
    fail(FaultKind::kDeadlock, "the rank waits before it has published its header");
  }
  waiting_ = true;
}

void Interpreter::run(const plan::Expect& step) {
  const uint64_t sent = valueOf(step.sent);
  const uint64_t expected = valueOf(step.expected);
  if (sent == expected) return;
  fail(FaultKind::kDisagreement, fmt::format("rank {} seems to send {} bytes, but {} are expected",
                                             step.peer, sent, expected));
}

void Interpreter::run(const plan::Loop& step) {
  if (step.step == 0) fail(FaultKind::kMalformed, "a Loop's step is 0");
  const uint64_t from = valueOf(step.from);
  define(step.index, from);
  if (from >= valueOf(step.to)) return skipLoop();
  openLoops_.push_back(next_ - 1);
}

void Interpreter::run(const plan::EndLoop& /*step*/) {
  if (openLoops_.empty()) fail(FaultKind::kMalformed, "an EndLoop has no Loop");
  const auto& loop = std::get<plan::Loop>(plan_.steps[openLoops_.back()]);
  const uint64_t index = valueOf(plan::Value::in(loop.index)) + loop.step;
  define(loop.index, index);
  if (index >= valueOf(loop.to)) return openLoops_.pop_back();
  next_ = openLoops_.back() + 1;
}

void Interpreter::skipLoop() {
  for (int depth = 1; depth > 0; ++next_) {
    if (next_ == plan_.steps.size()) fail(FaultKind::kMalformed, "a Loop has no EndLoop");
    if (std::holds_alternative<plan::Loop>(plan_.steps[next_])) ++depth;
    if (std::holds_alternative<plan::EndLoop>(plan_.steps[next_])) --depth;
  }
}

void Interpreter::requireFoldable(const plan::Reduce& step, uint64_t bytes) {
  const auto require = [&](bool holds, const char* detail) {
    if (!holds) fail(FaultKind::kMalformed, detail);
  };
  const Signature signature = own_.launch.signature;
  require(plan_.type == signature.type() && plan_.op == signature.op(),
          "the Plan's type or operator is not the call's");
  require(step.sources.size() == call_.size(), "a Reduce needs one source per rank");
  require(step.streamed <= step.outputs.size(), "a Reduce streams more outputs than it has");
  require(bytes % sizeOf(plan_.type) == 0, "a Reduce ends inside an element");
  for (const plan::Address& source : step.sources) {
    require(source.region != Region::kPrivateInput, "only a Copy can read a private input");
  }
  if (plan_.op != ReduceOp::kPreMulSum) return;
  for (int rank = 0; rank < plan_.ranks; ++rank) {
    requireWord(rank, plan::kFactorOffset, call_[rank].table.at(table::kFactor), "its factor");
  }
}

// The result has a new run wherever any source has.
std::vector<Run> Interpreter::fold(const std::vector<Extent>& sources) {
  const uint64_t bytes = sources.front().bytes();
  std::vector<Run> runs;
  for (uint64_t done = 0; done < bytes; done += runs.back().bytes) {
    uint64_t length = bytes - done;
    std::vector<Content> operands;
    operands.reserve(sources.size());
    for (const Extent& source : sources) {
      const Run run = memory_.runAt(source, done);
      const bool isData = run.first.kind == Content::Kind::kUsers;
      if (isData && (run.first.position - done) % sizeOf(plan_.type) != 0) {
        fail(FaultKind::kMalformed, "a Reduce starts inside an element", source);
      }
      length = std::min(length, run.bytes);
      operands.push_back(run.first);
    }
    runs.push_back({memory_.folds().of(actor_.site.call, std::move(operands)), length});
  }
  return runs;
}

uint64_t Interpreter::valueOf(plan::Value value) const {
  if (value.reg >= registers_.size() || !registers_[value.reg]) {
    fail(FaultKind::kMalformed, fmt::format("register {} has no value", value.reg));
  }
  return *registers_[value.reg] + value.constant;
}

void Interpreter::define(plan::Register reg, uint64_t value) {
  if (reg < plan::kArguments || reg >= registers_.size()) {
    fail(FaultKind::kMalformed, fmt::format("register {} is not the Plan's to write", reg));
  }
  registers_[reg] = value;
}

Extent Interpreter::resolve(const plan::Address& address, uint64_t bytes) {
  const Region region = address.region;
  if (region == Region::kTable) fail(FaultKind::kMalformed, "only a Load can use the table");
  const bool own = region == Region::kInput || region == Region::kOutput;
  const int owner = own ? actor_.site.rank : address.rank;
  if (owner < 0 || owner >= plan_.ranks) {
    fail(FaultKind::kOutOfBounds, fmt::format("there is no rank {}", owner));
  }
  const uint64_t offset = valueOf(address.offset);
  Extent extent{region, owner, offset, offset + bytes};
  if (region == Region::kPeerInput || region == Region::kPrivateInput) {
    extent.region = Region::kInput;
  }
  if (region == Region::kPeerOutput) extent.region = Region::kOutput;
  requirePeersLeftAlone(actor_, extent);

  // An engine finds a peer's buffer through that peer's payload, which is an access in itself.
  const auto& arguments = call_[owner].launch.arguments;
  if (region == Region::kPeerInput) {
    requireWord(owner, 0, arguments[plan::kInputPlace], "its input's place");
  } else if (region == Region::kPeerOutput) {
    requireWord(owner, kWord, arguments[plan::kOutputPlace], "its output's place");
  } else if (region == Region::kPrivateInput) {
    requireWord(owner, 0, arguments[plan::kInput], "its input's address");
  }
  requireInBounds(call_, actor_.site, extent);
  return extent;
}

Extent Interpreter::read(const plan::Address& address, uint64_t bytes) {
  const Extent from = resolve(address, bytes);
  memory_.noteRead(actor_, from);
  return from;
}

void Interpreter::write(const Extent& to, const std::vector<Run>& runs) {
  if (to.region == Region::kInput || to.region == Region::kOutput) {
    requireWritable(call_, actor_, to, memory_.rangeOf(to));
  }
  memory_.noteWrite(actor_, to);
  uint64_t done = 0;
  for (const Run& run : runs) {
    memory_.assign(to, done, run);
    done += run.bytes;
  }
}

uint64_t Interpreter::loadWord(const Extent& from) {
  const Run run = memory_.runAt(from);
  if (run.bytes != kWord || run.first != Content::word(actor_.site.call, run.first.id)) {
    fail(FaultKind::kWrongWord, "no Store of this call has put a word there", from);
  }
  return run.first.id;
}

void Interpreter::requireWord(int owner, uint64_t offset, uint64_t expected,
                              std::string_view meaning) {
  const Extent word = read({Region::kPayload, owner, offset}, kWord);
  if (loadWord(word) == expected) return;
  fail(FaultKind::kWrongWord, fmt::format("rank {} has not published {}", owner, meaning), word);
}

void Interpreter::fail(FaultKind kind, std::string detail, std::optional<Extent> at) const {
  throw Fault{kind, {actor_.site}, at, std::move(detail)};
}

}  // namespace hcomm::inspect
