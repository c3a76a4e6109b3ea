#include "matrix/detour_launch_builder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "matrix/buffer_layout.h"
#include "matrix/launch_builder.h"
#include "matrix/table_launch.h"
#include "transport/shm/layout.h"

namespace hcomm::inspect {
namespace {

// Such as "5,0-3".
std::string listOf(std::span<const int> ranks) {
  std::vector<std::string> items;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    items.push_back(first == last ? fmt::to_string(ranks[first])
                                  : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return fmt::to_string(fmt::join(items, ","));
}

// Expects the outputs of the equivalent ordinary collective, with the members as its ranks.
void expectAmongMembers(const DetourCase& given, const BufferLayout& buffers, Call& call) {
  Call among(given.members.size());
  buffers.addExpectations(among);
  for (size_t index = 0; index < among.size(); ++index) {
    for (ExpectedOutput& output : among[index].expected) {
      for (Source& source : output.sources) {
        source.rank = given.members[source.rank];
        if (given.op != ReduceOp::kPreMulSum) continue;
        output.formula.weights.push_back(factorOf(source.rank));
      }
    }
    call[given.members[index]].expected = std::move(among[index].expected);
  }
}

}  // namespace

std::string DetourCase::describe() const {
  std::string text = fmt::format("{} among ranks {}; count {}, {}", traitsOf(collective).name,
                                 listOf(members), count, nameOf(type));
  if (traitsOf(collective).reduces) text += fmt::format(", {}", nameOf(op));
  if (inPlace) text += ", in place";
  return text;
}

DetourLaunchBuilder::DetourLaunchBuilder(const Topology& topology, uint64_t stagingBytes)
    : system_{topology} {
  const transport::Layout layout(topology.ranks(), stagingBytes);
  system_.stageBytes = layout.stageBytes();
  system_.windowStride = layout.relays().partBytes();
  system_.windowBytes.assign(topology.ranks(), system_.windowStride);
  for (int rank = 0; rank < topology.ranks(); ++rank) {
    ranks_.emplace_back(layout.relays(), rank, topology.ranks());
  }
}

uint64_t DetourLaunchBuilder::pieceBytes(const DetourCase& given) const {
  return ranks_.front().pieceBytes(Signature(given.collective, 0, given.type, given.op, 0),
                                   {system_.topology, given.members});
}

Call DetourLaunchBuilder::make(const DetourCase& given) {
  const int members = static_cast<int>(given.members.size());
  const ops::Paths paths(system_.topology, given.members);
  const Case among{.collective = given.collective,
                   .count = given.count,
                   .type = given.type,
                   .op = given.op,
                   .inPlace = given.inPlace};
  const BufferLayout buffers(among, members, 0);
  Call call(system_.ranks());
  ops::Table table;
  for (int index = 0; index < members; ++index) {
    const int rank = given.members[index];
    const runtime::Call checked =
        checkedCall(among, {&buffers.of(index), 1}, {index, members}, call[rank].table);
    ops::Detours& detours = ranks_[rank];
    detours.writeTable(table, checked.signature, paths, factorOf(rank));
    const ops::DetourPlanKey planKey =
        detours.planKeyFor(checked.signature, paths, checked.inPlace);
    std::shared_ptr<const plan::Plan>& plan = plans_[{planKey, rank}];
    if (!plan) plan = std::make_shared<plan::Plan>(detours.makePlan(planKey));
    launchWithTable(call[rank], plan, checked.signature, checked.input, checked.output, table);
  }
  expectAmongMembers(given, buffers, call);
  return call;
}

}  // namespace hcomm::inspect
