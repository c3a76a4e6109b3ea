#include "show/listings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "checker/fault.h"
#include "core/error.h"
#include "device/ccu/disassembler.h"

namespace hcomm::inspect {
namespace {

// Names the Plan's registers, and the task executor's registers, which are numbered after them.
std::string registerName(plan::Register reg) {
  constexpr auto kArgumentNames = std::to_array<std::string_view>(
      {"0", "bytes", "stride", "total", "input", "output", "table", "inputOffset", "outputOffset"});
  static_assert(kArgumentNames.size() == plan::kArguments);
  if (reg < plan::kArguments) return std::string(kArgumentNames[reg]);
  if (reg < device::kHalfRegister) return fmt::format("r{}", reg);
  if (reg == device::kHalfRegister) return "half";
  if (reg <= device::stageRegister(1)) return reg == device::stageRegister(0) ? "even" : "odd";
  const int buffer = reg - device::peerBufferRegister(0, 0);
  return fmt::format("{}@{}", buffer % 2 == 0 ? "input" : "output", buffer / 2);
}

std::string sumOf(std::initializer_list<plan::Register> registers, uint64_t constant) {
  std::string sum;
  for (const plan::Register reg : registers) {
    if (reg != plan::kZero) sum.append(sum.empty() ? "" : "+").append(registerName(reg));
  }
  const auto signedConstant = static_cast<int64_t>(constant);
  if (sum.empty()) return fmt::to_string(signedConstant);
  return constant == 0 ? sum : fmt::format("{}{:+}", sum, signedConstant);
}

std::string text(plan::Value value) { return sumOf({value.reg}, value.constant); }

std::string text(const device::Operand& operand) {
  return sumOf({operand.base, operand.index}, operand.constant);
}

std::string text(const plan::Address& address) {
  constexpr auto kRegions = std::to_array<std::string_view>(
      {"input", "output", "table", "payload@{}", "stage@{}", "stages", "window", "input@{}",
       "output@{}", "private input@{}", "remote input@{}"});
  static_assert(kRegions.size() == static_cast<size_t>(plan::Region::kRemoteInput) + 1);
  const std::string_view region = kRegions[static_cast<size_t>(address.region)];
  return fmt::format("{}[{}]", fmt::format(fmt::runtime(region), address.rank),
                     text(address.offset));
}

template <class Item>
std::string text(std::span<const Item> items) {
  std::string all;
  for (const Item& item : items) all.append(all.empty() ? "" : ", ").append(text(item));
  return all;
}

// The next three functions format both steps and tasks.
std::string computing(plan::Register result, const auto& a, Alu op, const auto& b) {
  return fmt::format("{} = {} {} {}", registerName(result), text(a), ccu::signOf(op), text(b));
}

std::string moving(const auto& to, const auto& from, const auto& bytes, bool streamed = false) {
  return fmt::format("{} <- {}; {} bytes{}", text(to), text(from), text(bytes),
                     streamed ? ", streamed" : "");
}

std::string comparing(int peer, const auto& sent, const auto& expected) {
  return fmt::format("{} == {} from rank {}", text(sent), text(expected), peer);
}

std::string operandsOf(const plan::Compute& s) { return computing(s.result, s.a, s.op, s.b); }
std::string operandsOf(const plan::Load& s) {
  return registerName(s.result) + " = " + text(s.from);
}
std::string operandsOf(const plan::Store& s) { return text(s.to) + " = " + text(s.value); }
std::string operandsOf(const plan::Copy& s) { return moving(s.to, s.from, s.bytes, s.streamed); }
std::string operandsOf(const plan::Quantise& s) { return moving(s.to, s.from, s.bytes); }
std::string operandsOf(const plan::CheckCount& s) { return comparing(s.peer, s.sent, s.expected); }
std::string operandsOf(const plan::Post& s) { return text(s.pairFlag) + " = " + text(s.count); }

std::string operandsOf(const plan::Reduce& s) {
  return moving(std::span(s.outputs), std::span(s.sources), s.bytes, s.streamed != 0);
}

std::string operandsOf(const plan::ReducePartial& s) {
  std::vector<plan::Address> inputs = s.partials;
  inputs.insert(inputs.end(), s.sources.begin(), s.sources.end());
  return moving(std::span(s.outputs), std::span(std::as_const(inputs)), s.bytes) +
         (s.finishes ? ", finished" : "");
}

std::string operandsOf(const plan::Signal& /*step*/) { return {}; }

std::string awaiting(plan::PeerList peers, int64_t ahead) {
  return peers == plan::kEveryone ? "" : fmt::format("peer list {}, {:+}", peers, ahead);
}
std::string operandsOf(const plan::Wait& s) { return awaiting(s.peers, s.ahead); }

[[noreturn]] void refuseToList() {
  fail(hcommInvalidArgument, "the Plan is for several hosts, and only those for one can be listed");
}
std::string operandsOf(const plan::Put& /*step*/) { refuseToList(); }

std::string operandsOf(const plan::WeightedSum& s) {
  return fmt::format("{}, {} terms", moving(s.to, s.terms, s.bytes), text(s.count));
}

std::string operandsOf(const plan::Await& s) {
  return fmt::format("{} >= {} from rank {}", text(s.pairFlag), text(s.count), text(s.peer));
}

std::string operandsOf(const plan::Loop& s) {
  return fmt::format("{} from {} below {} by {}", registerName(s.index), text(s.from), text(s.to),
                     s.step);
}

template <class Step>
requires std::is_empty_v<Step> std::string operandsOf(const Step& /*step*/) { return {}; }

std::string row(std::string_view name, const std::string& operands) {
  return operands.empty() ? std::string(name) : fmt::format("{:14}{}", name, operands);
}

}  // namespace

std::string listPlan(const plan::Plan& plan) {
  std::string listing;
  int depth = 0;
  for (size_t index = 0; index < plan.steps.size(); ++index) {
    const plan::Step& step = plan.steps[index];
    if (std::holds_alternative<plan::EndLoop>(step)) --depth;
    const std::string operands =
        std::visit([](const auto& each) { return operandsOf(each); }, step);
    listing += fmt::format("{:5}   {:{}}{}\n", index, "", 2 * depth, row(nameOf(step), operands));
    if (std::holds_alternative<plan::Loop>(step)) ++depth;
  }
  for (size_t index = 0; index < plan.peerLists.size(); ++index) {
    listing += fmt::format("Peer list {}: {}\n", index + 1, fmt::join(plan.peerLists[index], ", "));
  }
  return listing;
}

std::string describeTask(const device::Task& task, const device::TaskList& list) {
  using enum device::TaskKind;
  const std::string result = registerName(task.result);
  switch (task.kind) {
    case kCopy:
    case kFixedCopy:
    case kStreamCopy: return row("copy", moving(task.a, task.b, task.c, task.kind == kStreamCopy));
    case kCopyAndRefill:
      return row("copyAndRefill", fmt::format("{}, then {} <- {}",
                                              moving(task.a, task.b, task.c, task.streamed != 0),
                                              text(task.b), text(list.operands[task.first])));
    case kPull:
      return row("pull",
                 fmt::format("{}, from rank {}", moving(task.a, task.b, task.c), task.peer));
    case kCopyAndNorm: return row("copyAndNorm", moving(task.a, task.b, task.c));
    case kReduce:
    case kReduceAndNorm: {
      const auto operands = std::span(list.operands).subspan(task.first);
      return row(task.kind == kReduce ? "reduce" : "reduceAndNorm",
                 moving(operands.subspan(task.sources, task.outputs), operands.first(task.sources),
                        task.c, task.streamed != 0));
    }
    case kReducePartial:
    case kFinish: {
      const auto operands = std::span(list.operands).subspan(task.first);
      const size_t inputs = task.b.constant + task.sources;
      return row(task.kind == kFinish ? "finish" : "reducePartial",
                 moving(operands.subspan(inputs, task.outputs), operands.first(inputs), task.c));
    }
    case kPut: refuseToList();
    case kSignal: return "signal";
    case kWait:
    case kWaitFor: return row("wait", awaiting(task.first, static_cast<int64_t>(task.a.constant)));
    case kPost: return row("post", text(task.a) + " = " + text(task.b));
    case kAwait:
      return row("await",
                 fmt::format("{} >= {} from rank {}", text(task.a), text(task.b), text(task.c)));
    case kQuantise: return row("quantise", moving(task.a, task.b, task.c));
    case kWeightedSum: return row("weightedSum", moving(task.a, task.b, task.c));
    case kLocate: return row("locate", result);
    case kLoad: return row("load", fmt::format("{} = [{}]", result, text(task.a)));
    case kStore: return row("store", fmt::format("[{}] = {}", text(task.a), text(task.b)));
    case kCompute: return row("compute", computing(task.result, task.a, task.alu, task.b));
    case kCheckCount: return row("checkCount", comparing(task.peer, task.a, task.b));
    case kBranch:
      return row("branch",
                 fmt::format("to {} if {} >= {}", task.first, text(task.a), text(task.b)));
  }
  return "unknown";
}

}  // namespace hcomm::inspect
