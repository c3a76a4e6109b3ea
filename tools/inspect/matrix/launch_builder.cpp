#include "matrix/launch_builder.h"

#include <algorithm>
#include <array>

#include "runtime/irregular_call.h"
#include "runtime/planner.h"
#include "transport/shm/layout.h"

namespace hcomm::inspect {
namespace {

// Of AllReduceAddRmsNorm, which runs on one host. Its blocks are whole rows, and not whole lines.
constexpr uint64_t kRowElements = 21;

template <size_t... kIndex>
constexpr auto regularCalls(std::index_sequence<kIndex...> /*collectives*/) {
  return std::array{&runtime::regularCall<static_cast<Collective>(kIndex)>...};
}

hcommDataType_t publicTypeOf(DataType type) {
  if (type == DataType::kInt16) return hcommInt16;
  return type == DataType::kUint16 ? hcommUint16 : static_cast<hcommDataType_t>(type);
}

runtime::Blocks blocksOf(const Buffer& buffer, bool split) {
  const void* start = toPointer<void>(buffer.address);
  return split ? runtime::Blocks::listed(start, buffer.counts.data(), buffer.displacements.data())
               : runtime::Blocks::single(start, buffer.counts.front());
}

plan::Launch launchOf(const plan::Plan& plan, const ops::Choice& choice,
                      const runtime::Call& call) {
  constexpr uint64_t kInWindow = uint64_t{1} << 63;  // Makes window offsets differ from addresses.
  plan::Launch launch = runtime::unboundLaunch(plan, call.signature, choice);
  runtime::bindBuffers(
      launch, launch.signature.algorithm(), call,
      {toWord(call.input.data()) | kInWindow, toWord(call.output.data()) | kInWindow});
  return launch;
}

}  // namespace

runtime::Call checkedCall(const Case& given, std::span<const Buffers> exchanges,
                          runtime::Membership self, std::vector<uint64_t>& table) {
  runtime::Call call;
  if (given.traits().irregular) {
    runtime::TableWriter writer(self);
    writer.begin(given.collective, factorOf(self.rank));
    for (const auto& [send, recv] : exchanges) {
      writer.add(blocksOf(send, given.traits().splitInput),
                 blocksOf(recv, given.traits().splitOutput), given.type);
    }
    call = writer.finish(given.type);
    table.assign(call.table.begin(), call.table.end());
  } else {
    constexpr auto kCalls = regularCalls(std::make_index_sequence<kCollectiveTraits.size()>());
    const auto& [send, recv] = exchanges.front();
    call = kCalls[static_cast<size_t>(given.collective)](
        {toPointer<void>(send.address), toPointer<void>(recv.address), given.count,
         publicTypeOf(given.type), given.root},
        self);
    if (given.op == ReduceOp::kPreMulSum) table = {factorOf(self.rank)};
  }
  call.table = table;
  call.signature = call.signature.reducedBy(given.op);
  return call;
}

LaunchBuilder::LaunchBuilder(const RankMap& rankMap, uint64_t stagingBytes)
    : machine_{.ranks = rankMap.ranks,
               .privateCacheBytes = kMiB,
               .sharedCacheBytes = 32 * kMiB,
               .stageBytes = transport::Layout(rankMap.ranks, stagingBytes).stageBytes(),
               .oversubscribed = rankMap.oversubscribed,
               .singleCopy = !rankMap.hosts.several(),
               .hosts = rankMap.hosts,
               .locality = rankMap.locality} {}

Algorithm LaunchBuilder::defaultAlgorithmFor(const Case& given, bool inWindow) const {
  const uint64_t count = given.traits().batched ? given.exchanges : given.count;
  const ops::Shape shape{Signature(given.collective, count, given.type, given.op, given.root),
                         given.count * sizeOf(given.type), given.inPlace, inWindow, inWindow};
  return ops::choose(shape, tuning(), std::nullopt).planKey.signature.algorithm();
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
  tuning.streamedFrom = tuning.streamedExchangeFrom = tuning.streamedAllReduceFrom =
      given.streamed ? 0 : UINT64_MAX;
  std::vector<BufferLayout> exchanges;
  exchanges.reserve(given.exchanges);
  for (int index = 0; index < given.exchanges; ++index) {
    exchanges.emplace_back(given, ranks(), index);
  }

  const bool inWindow = !hosts().several();
  Call call(ranks());
  for (int rank = 0; rank < ranks(); ++rank) {
    RankCall& own = call[rank];
    std::vector<Buffers> buffers(exchanges.size());
    std::ranges::transform(exchanges, buffers.begin(),
                           [&](const auto& each) { return each.of(rank); });
    const runtime::Call checked = checkedCall(given, buffers, {rank, ranks()}, own.table);
    const bool hasRows = given.traits().normalises && !hosts().several();
    const ops::Shape shape{.signature = checked.signature,
                           .bytes = checked.bytes,
                           .inPlace = checked.inPlace,
                           .inputInWindow = inWindow,
                           .outputInWindow = inWindow,
                           .farApart = given.streamed,
                           .tiny = checked.tiny,
                           .rowBytes = hasRows ? kRowElements * sizeOf(given.type) : 0};
    const ops::Choice choice = ops::choose(shape, tuning, given.algorithm);
    if (choice.planKey.signature.algorithm() != given.algorithm) return std::nullopt;
    std::shared_ptr<const plan::Plan>& plan = plans_[{choice.planKey, rank}];
    if (!plan) plan = std::make_shared<plan::Plan>(ops::makePlan(choice.planKey, rank, tuning));
    own.plan = plan;
    own.launch = launchOf(*plan, choice, checked);
  }
  for (const BufferLayout& exchange : exchanges) exchange.addExpectations(call);
  expectOrderAcrossHosts(given, hosts(), call);
  return call;
}

}  // namespace hcomm::inspect
