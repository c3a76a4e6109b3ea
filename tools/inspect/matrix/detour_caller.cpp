#include "matrix/detour_caller.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "matrix/caller.h"
#include "matrix/placement.h"
#include "matrix/tabled.h"
#include "transport/layout.h"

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

// What the ordinary collective would deliver, if the members were its ranks.
void expectAmongMembers(const DetourCase& given, const Placement& placement, Call& call) {
  Call among(given.members.size());
  placement.addExpectations(among);
  for (size_t index = 0; index < among.size(); ++index) {
    for (Delivery& delivery : among[index].deliveries) {
      for (Source& source : delivery.sources) {
        source.rank = given.members[source.rank];
        if (given.op != ReduceOp::kPreMulSum) continue;
        delivery.formula.weights.push_back(factorOf(source.rank));
      }
    }
    call[given.members[index]].deliveries = std::move(among[index].deliveries);
  }
}

}  // namespace

std::string DetourCase::describe() const {
  std::string text = fmt::format("{} among ranks {}; count {}, {}", trafficOf(collective).name,
                                 listOf(members), count, nameOf(type));
  if (trafficOf(collective).reduces) text += fmt::format(", {}", nameOf(op));
  if (inPlace) text += ", in place";
  return text;
}

DetourCaller::DetourCaller(const Topology& topology, uint64_t stagingBytes) : fabric_{topology} {
  const transport::Layout layout(topology.ranks(), stagingBytes);
  fabric_.stageBytes = layout.stageBytes();
  fabric_.windowStride = layout.relays().partBytes();
  fabric_.windowBytes.assign(topology.ranks(), fabric_.windowStride);
  for (int rank = 0; rank < topology.ranks(); ++rank) {
    ranks_.emplace_back(layout.relays(), rank, topology.ranks());
  }
}

uint64_t DetourCaller::pieceBytes(const DetourCase& given) const {
  return ranks_.front().pieceBytes(Signature(given.collective, 0, given.type, given.op, 0),
                                   {fabric_.topology, given.members});
}

Call DetourCaller::make(const DetourCase& given) {
  const int members = static_cast<int>(given.members.size());
  const ops::Paths paths(fabric_.topology, given.members);
  const Placement placement({.collective = directFormOf(given.collective),
                             .count = given.count,
                             .type = given.type,
                             .op = given.op,
                             .inPlace = given.inPlace},
                            members, 0);
  const auto checkArguments = trafficOf(given.collective).reduces
                                  ? api::regularCall<Collective::kReduceScatterDetour>
                                  : api::regularCall<Collective::kAlltoAllDetour>;
  Call call(fabric_.ranks());
  ops::Table table;
  for (int index = 0; index < members; ++index) {
    const int rank = given.members[index];
    const auto& [send, recv] = placement.of(index);
    api::Call checked =
        checkArguments({toPointer<void>(send.address), toPointer<void>(recv.address), given.count,
                        publicTypeOf(given.type)},
                       {index, members});
    checked.signature = checked.signature.reducedBy(given.op);
    ops::Detours& detours = ranks_[rank];
    detours.writeTable(table, checked.signature, paths, factorOf(rank));
    const ops::DetourRecipe recipe = detours.recipeFor(checked.signature, paths, checked.inPlace);
    const auto [entry, isNew] = plans_.try_emplace({recipe, rank});
    if (isNew) entry->second = detours.makePlan(recipe);
    launchWithTable(call[rank], entry->second, checked.signature, checked.input, checked.output,
                    table);
  }
  expectAmongMembers(given, placement, call);
  return call;
}

}  // namespace hcomm::inspect
