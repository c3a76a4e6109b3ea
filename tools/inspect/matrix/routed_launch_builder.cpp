#include "matrix/routed_launch_builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "matrix/table_launch.h"
#include "runtime/moe/call_args.h"

namespace hcomm::inspect {
namespace {

// The scales come first, with room for those of any number of rows.
constexpr ops::DispatchOutputs kOutputs{.rows = uint64_t{1} << 48, .scales = 0};

// Returns a different weight for each id of each rank.
float weightOf(int rank, uint64_t index) { return static_cast<float>(index * 512 + rank + 1); }

std::vector<float> weightsOf(const RoutedCase& given, int rank) {
  std::vector<float> weights(given.ids[rank].size());
  for (size_t index = 0; index < weights.size(); ++index) weights[index] = weightOf(rank, index);
  return weights;
}

ops::Routing routingOf(const RoutedCase& given) {
  std::vector<uint64_t> tokens(given.ids.size());
  for (int rank = 0; rank < std::ssize(tokens); ++rank) tokens[rank] = given.tokensOf(rank);
  const uint64_t each = std::ranges::max(tokens) * given.topk;
  std::vector<int32_t> ids(each * tokens.size());
  for (size_t rank = 0; rank < tokens.size(); ++rank) {
    std::ranges::copy(given.ids[rank], ids.begin() + rank * each);
  }
  return {std::move(tokens), ids, given.topk, given.experts};
}

// One id that names an expert, and the row that it becomes.
struct ExpertRow {
  int32_t expert;
  int source;
  uint64_t index;  // The id's position among the source rank's ids.
  int rank = 0;
  uint64_t position = 0;
};

// Returns the rows in their output order: by expert, then source rank, then token.
std::vector<ExpertRow> expertRowsOf(const RoutedCase& given) {
  const int ranks = static_cast<int>(given.ids.size());
  std::vector<ExpertRow> expertRows;
  for (int source = 0; source < ranks; ++source) {
    for (uint64_t index = 0; index < given.ids[source].size(); ++index) {
      if (given.ids[source][index] >= 0)
        expertRows.push_back({given.ids[source][index], source, index});
    }
  }
  std::ranges::stable_sort(expertRows, {}, &ExpertRow::expert);
  std::vector<uint64_t> rows(ranks);
  for (ExpertRow& row : expertRows) {
    row.rank = row.expert / (given.experts / ranks);
    row.position = rows[row.rank]++;
  }
  return expertRows;
}

Range rowAt(uint64_t start, uint64_t row, uint64_t bytes) {
  return {start + row * bytes, start + (row + 1) * bytes};
}

void expectDispatched(const RoutedCase& given, Call& call) {
  const auto [hidden, type, quantisation] = given.format;
  const uint64_t bytes = hidden * sizeOf(type);
  const uint64_t rows = kOutputAddress + kOutputs.rows;
  const Formula formula{.type = type, .quantisation = quantisation, .rowBytes = bytes};
  const QuantisedRow parts{quantisation, hidden};
  for (const ExpertRow& row : expertRowsOf(given)) {
    const Source token{row.source, kInputAddress + row.index / given.topk * bytes};
    std::vector<ExpectedOutput>& expected = call[row.rank].expected;
    if (quantisation == Quantisation::kNone) {
      expected.push_back({rowAt(rows, row.position, bytes), {token}});
      continue;
    }
    expected.push_back(
        {rowAt(rows, row.position, hidden), {token}, ExpectedOutput::Kind::kComputed, formula});
    expected.push_back({rowAt(kOutputAddress + kOutputs.scales, row.position, parts.scalesBytes()),
                        {token},
                        ExpectedOutput::Kind::kComputed,
                        formula,
                        parts.scalesOffset()});
  }
}

void expectCombined(const RoutedCase& given, Call& call) {
  const uint64_t bytes = given.format.hidden * sizeOf(given.format.type);
  for (int rank = 0; rank < std::ssize(call); ++rank) {
    for (uint64_t token = 0; token < given.tokensOf(rank); ++token) {
      call[rank].expected.push_back({.to = rowAt(kOutputAddress, token, bytes),
                                     .kind = ExpectedOutput::Kind::kFilled,
                                     .formula = {given.format.type, ReduceOp::kPreMulSum}});
    }
  }
  std::vector<ExpertRow> expertRows = expertRowsOf(given);
  std::ranges::sort(expertRows, {}, &ExpertRow::index);
  for (const ExpertRow& row : expertRows) {
    ExpectedOutput& sum = call[row.source].expected[row.index / given.topk];
    sum.kind = ExpectedOutput::Kind::kComputed;
    sum.sources.push_back({row.rank, kInputAddress + row.position * bytes});
    sum.formula.weights.push_back(std::bit_cast<uint32_t>(weightOf(row.source, row.index)));
  }
}

}  // namespace

void RoutedCase::drawIds(std::span<const uint64_t> tokens, std::mt19937& random) {
  ids.clear();
  for (const uint64_t count : tokens) {
    std::vector<int32_t>& own = ids.emplace_back();
    while (own.size() < count * topk) {
      const auto id = static_cast<int32_t>(random() % experts);
      const auto taken = std::span(own).last(own.size() % topk);
      if (std::ssize(taken) >= experts || std::ranges::count(taken, id) == 0) own.push_back(id);
    }
  }
}

std::string RoutedCase::describe() const {
  const auto [fewest, most] = std::ranges::minmax(ids, {}, &std::vector<int32_t>::size);
  return fmt::format("{} experts, top-{}, {} to {} tokens, hidden {}, {}, quantisation {}", experts,
                     topk, fewest.size() / topk, most.size() / topk, format.hidden,
                     nameOf(format.type),
                     kQuantisationNames.at(static_cast<size_t>(format.quantisation)));
}

std::vector<Call> routedCalls(Collective collective, const RoutedCase& given,
                              LaunchBuilder& builder, ops::RowSchedule& schedule) {
  std::vector<Call> calls;
  const auto allGather = [&](uint64_t bytes, bool inPlace) {
    Case gather{.collective = Collective::kAllGather,
                .count = bytes,
                .type = DataType::kUint8,
                .inPlace = inPlace};
    gather.algorithm = builder.defaultAlgorithmFor(gather, false);
    calls.push_back(builder.make(gather).value());
  };
  const ops::Routing routing = routingOf(given);
  const bool isDispatch = collective == Collective::kDispatch;
  allGather(isDispatch ? sizeof(runtime::DispatchCallArgs) : sizeof(runtime::CombineCallArgs),
            false);
  if (isDispatch) allGather(routing.mostTokens() * given.topk * sizeof(int32_t), true);

  ops::RowFormat format = given.format;
  if (!isDispatch) format.quantisation = Quantisation::kNone;
  const ops::Tuning tuning = builder.tuning();
  Call& call = calls.emplace_back(builder.ranks());
  for (int rank = 0; rank < builder.ranks(); ++rank) {
    const auto planKey =
        isDispatch
            ? ops::planDispatch(schedule, routing, format, kOutputs, rank, tuning)
            : ops::planCombine(schedule, routing, format, weightsOf(given, rank), rank, tuning);
    const uint64_t tokenBytes = given.tokensOf(rank) * format.bytes();
    const uint64_t rowBytes =
        routing.rowsAt(rank) * (format.isQuantised() ? format.hidden : format.bytes());
    ops::Table table;
    schedule.writeTo(table);
    launchWithTable(
        call[rank],
        std::make_shared<plan::Plan>(ops::rowSchedulePlan(planKey, rank, tuning.machine)),
        Signature(collective, 0, {}, {}, 0),
        imaginary(kInputAddress, isDispatch ? tokenBytes : rowBytes),
        imaginary(kOutputAddress, isDispatch ? kOutputs.rows + rowBytes : tokenBytes), table);
    call[rank].launch.stageBytes = schedule.stageBytes();
  }
  return calls;
}

void expectRouted(Collective collective, const RoutedCase& given, Call& call) {
  (collective == Collective::kDispatch ? expectDispatched : expectCombined)(given, call);
}

}  // namespace hcomm::inspect
