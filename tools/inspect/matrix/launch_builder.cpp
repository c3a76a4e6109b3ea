#include "matrix/launch_builder.h"

#include <array>

#include "api/irregular_call.h"
#include "api/planner.h"
#include "matrix/buffer_layout.h"
#include "transport/layout.h"

namespace hcomm::inspect {
namespace {

template <size_t... kIndex>
constexpr auto regularCalls(std::index_sequence<kIndex...> /*collectives*/) {
  return std::array{&api::regularCall<static_cast<Collective>(kIndex)>...};
}

api::Call regularCall(const Case& given, const Buffers& buffers, api::Membership self,
                      std::vector<uint64_t>& table) {
  constexpr auto kCalls = regularCalls(std::make_index_sequence<kTraffic.size()>());
  if (given.op == ReduceOp::kPreMulSum) table = {factorOf(self.rank)};
  return kCalls[static_cast<size_t>(given.collective)](
      {toPointer<void>(buffers.send.address), toPointer<void>(buffers.recv.address), given.count,
       publicTypeOf(given.type), given.root},
      self);
}

api::Blocks blocksOf(const Buffer& buffer, bool split) {
  const void* start = toPointer<void>(buffer.address);
  return split ? api::Blocks::listed(start, buffer.counts.data(), buffer.displacements.data())
               : api::Blocks::single(start, buffer.counts.front());
}

api::Call irregularCall(const Case& given, const std::vector<BufferLayout>& exchanges,
                        api::Membership self, std::vector<uint64_t>& table) {
  api::TableWriter writer(self);
  writer.begin(given.collective, factorOf(self.rank));
  for (const BufferLayout& exchange : exchanges) {
    const Buffers& buffers = exchange.of(self.rank);
    writer.add(blocksOf(buffers.send, given.traits().splitInput),
               blocksOf(buffers.recv, given.traits().splitOutput), given.type);
  }
  api::Call call = writer.finish(given.type);
  table.assign(call.table.begin(), call.table.end());
  return call;
}

plan::Launch launchOf(const plan::Plan& plan, const ops::Choice& choice, const api::Call& call) {
  constexpr uint64_t kInWindow = uint64_t{1} << 63;  // So that no place is also an address.
  plan::Launch launch = api::unboundLaunch(plan, call.signature, choice);
  api::bindBuffers(launch, launch.signature.algorithm(), call,
                   {toWord(call.input.data()) | kInWindow, toWord(call.output.data()) | kInWindow});
  return launch;
}

}  // namespace

hcommDataType_t publicTypeOf(DataType type) {
  if (type == DataType::kInt16) return hcommInt16;
  return type == DataType::kUint16 ? hcommUint16 : static_cast<hcommDataType_t>(type);
}

LaunchBuilder::LaunchBuilder(const RankMap& rankMap, uint64_t stagingBytes)
    : machine_{.ranks = rankMap.ranks,
               .privateCacheBytes = kMiB,
               .sharedCacheBytes = 32 * kMiB,
               .stageBytes = transport::Layout(rankMap.ranks, stagingBytes).stageBytes(),
               .singleCopy = !rankMap.hosts.several(),
               .hosts = rankMap.hosts} {}

Algorithm LaunchBuilder::defaultAlgorithmFor(const Case& given, bool inWindow) const {
  const uint64_t count = given.traits().batched ? given.exchanges : given.count;
  const ops::Shape shape{Signature(given.collective, count, given.type, given.op, given.root),
                         given.count * sizeOf(given.type), given.inPlace, inWindow, inWindow};
  return ops::choose(shape, tuning(), std::nullopt).recipe.signature.algorithm();
}

uint64_t LaunchBuilder::bytesPerIteration(Case probe) {
  probe.count = 1;
  const std::optional<Call> call = make(probe);
  if (!call) return 0;
  const plan::Launch& launch = call->front().launch;
  const bool cut = launch.arguments[plan::kStride] != launch.arguments[plan::kTotal];
  return launch.plan->staging.chunkBytes * (cut ? ranks() : 1);
}

std::optional<Call> LaunchBuilder::make(const Case& given) {
  ops::Tuning tuning(machine_);
  tuning.streamedFrom = given.streamed ? 0 : UINT64_MAX;
  std::vector<BufferLayout> exchanges;
  exchanges.reserve(given.exchanges);
  for (int index = 0; index < given.exchanges; ++index) {
    exchanges.emplace_back(given, ranks(), index);
  }

  const bool inWindow = !hosts().several();
  Call call(ranks());
  for (int rank = 0; rank < ranks(); ++rank) {
    RankCall& own = call[rank];
    const api::Membership self{rank, ranks()};
    api::Call checked = given.traits().irregular
                            ? irregularCall(given, exchanges, self, own.table)
                            : regularCall(given, exchanges.at(0).of(rank), self, own.table);
    checked.table = own.table;
    checked.signature = checked.signature.reducedBy(given.op);
    const ops::Shape shape{checked.signature, checked.bytes, checked.inPlace, inWindow, inWindow};
    const ops::Choice choice = ops::choose(shape, tuning, given.algorithm);
    if (choice.recipe.signature.algorithm() != given.algorithm) return std::nullopt;
    own.launch = launchOf(planOf(choice.recipe, rank, tuning), choice, checked);
  }
  for (const BufferLayout& exchange : exchanges) exchange.addExpectations(call);
  expectOrderAcrossHosts(given, hosts(), call);
  return call;
}

const plan::Plan& LaunchBuilder::planOf(const ops::Recipe& recipe, int rank,
                                        const ops::Tuning& tuning) {
  const auto [entry, isNew] = plans_.try_emplace({recipe, rank});
  if (isNew) entry->second = ops::makePlan(recipe, rank, tuning);
  return entry->second;
}

}  // namespace hcomm::inspect
