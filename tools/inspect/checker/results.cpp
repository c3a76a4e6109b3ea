#include "checker/results.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace hcomm::inspect {
namespace {

class Results {
 public:
  Results(const Call& call, uint32_t number, Memory& memory)
      : call_(call), number_(number), memory_(memory) {}

  std::optional<Fault> check(int rank) {
    const Contents expected = expectedOf(rank);
    for (Range rest{0, UINT64_MAX}; rest.bytes() != 0;) {
      const Run found = memory_.usersOf(rank).firstRun(rest);
      const Run wanted = expected.firstRun(rest);
      const uint64_t end = rest.begin + std::min(found.bytes, wanted.bytes);
      if (found.first != wanted.first) {
        return Fault{FaultKind::kWrongResult,
                     {},
                     extentOf(rank, {rest.begin, end}),
                     contrast(found.first, wanted.first)};
      }
      rest.begin = end;
    }
    return std::nullopt;
  }

 private:
  Contents expectedOf(int rank) {
    Contents contents(Content::users(number_, {rank, 0}));
    for (const ExpectedOutput& output : call_[rank].expected) {
      if (output.to.bytes() == 0) continue;
      contents.assign(output.to.begin, {contentOf(output), output.to.bytes()});
    }
    return contents;
  }

  Content contentOf(const ExpectedOutput& output) {
    if (output.kind == ExpectedOutput::Kind::kFilled) return Content::byte(output.value);
    if (output.kind == ExpectedOutput::Kind::kNumber) return Content::word(number_, output.value);
    if (output.foldOrder) return foldOf(output, *output.foldOrder);
    std::vector<Content> operands;
    operands.reserve(output.sources.size());
    for (const Source source : output.sources) {
      operands.push_back(Content::users(number_, source));
    }
    if (output.kind == ExpectedOutput::Kind::kCopy) return operands.front();
    return memory_.folds().of(number_, {std::move(operands), output.formula}).after(output.value);
  }

  Content foldOf(const ExpectedOutput& output, const FoldOrder& foldOrder) {
    std::vector<Content> operands;
    operands.reserve(foldOrder.sources.size() + foldOrder.partials.size());
    for (const int index : foldOrder.sources)
      operands.push_back(Content::users(number_, output.sources.at(index)));
    for (const FoldOrder& partial : foldOrder.partials) {
      operands.emplace_back(foldOf(output, partial)).kind = Content::Kind::kPartial;
    }
    return memory_.folds().of(number_, {std::move(operands), output.formula});
  }

  // Only outputs are ever written, so that is where a difference lies.
  Extent extentOf(int rank, Range range) const {
    const uint64_t output = call_[rank].launch.arguments[plan::kOutput];
    return {plan::Region::kOutput, rank, range.begin - output, range.end - output};
  }

  bool isFold(Content content) const {
    return content.kind == Content::Kind::kFold && content.call == number_;
  }

  std::string contrast(Content found, Content wanted) const {
    if (!isFold(found) || !isFold(wanted)) {
      return fmt::format("found {}, expected {}", describe(found), describe(wanted));
    }
    const auto [operands, formula] = memory_.folds().behind(found);
    const auto [rightOnes, rightFormula] = memory_.folds().behind(wanted);
    if (operands.size() != rightOnes.size()) return "the number of operands is wrong";
    const auto [wrong, right] = std::ranges::mismatch(operands, rightOnes);
    if (wrong != operands.end()) {
      return fmt::format("operand {} of the fold is {}, expected {}", wrong - operands.begin(),
                         describe(*wrong), describe(*right));
    }
    if (formula.weights != rightFormula.weights) {
      return fmt::format("the weights are [{:#x}], expected [{:#x}]",
                         fmt::join(formula.weights, ", "), fmt::join(rightFormula.weights, ", "));
    }
    if (formula != rightFormula) return "the type, operator or quantisation is wrong";
    return fmt::format("found byte {} of the quantised row, expected byte {}", found.position,
                       wanted.position);
  }

  std::string describe(Content content) const {
    if (content.kind == Content::Kind::kNothing) return "memory that nothing wrote";
    if (content.kind == Content::Kind::kByte) return fmt::format("the byte {}", content.id);
    if (content.call != number_) return fmt::format("what call {} left behind", content.call);
    if (content.kind == Content::Kind::kWord) return fmt::format("the word {}", content.id);
    if (content.kind == Content::Kind::kPartial) {
      return fmt::format("a partial of {} operands that starts with rank {}'s",
                         memory_.folds().behind(content).operands.size(),
                         memory_.folds().behind(content).operands.front().id);
    }
    if (content.kind == Content::Kind::kFold) {
      return "a fold that starts with " +
             describe(memory_.folds().behind(content).operands.front());
    }
    const plan::Launch& launch = call_[content.id].launch;
    const uint64_t inInput = content.position - launch.arguments[plan::kInput];
    if (inInput < launch.inputBytes) {
      return fmt::format("rank {}'s input at {}", content.id, inInput);
    }
    return fmt::format("rank {}'s old output at {}", content.id,
                       content.position - launch.arguments[plan::kOutput]);
  }

  const Call& call_;
  uint32_t number_;
  Memory& memory_;
};

}  // namespace

std::optional<Fault> findWrongResult(const Call& call, uint32_t number, Memory& memory) {
  Results results(call, number, memory);
  for (int rank = 0; rank < std::ssize(call); ++rank) {
    if (auto fault = results.check(rank)) return fault;
  }
  return std::nullopt;
}

}  // namespace hcomm::inspect
