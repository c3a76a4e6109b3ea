#include "ops/algorithm_builder.h"

#include <algorithm>
#include <bit>

#include "ops/rank_tree.h"

namespace hcomm::ops {

AlgorithmBuilder::AlgorithmBuilder(const PlanKey& call, int ownRank, const Tuning& limits)
    : Builder(limits.machine.ranks, call.signature.type(), call.signature.op()),
      planKey(call),
      traits(traitsOf(call.signature.collective())),
      tuning(limits),
      rank(ownRank),
      ranks(limits.machine.ranks) {
  plan().divisible = !traits.irregular && !traits.normalises;
  plan().normalises = traits.normalises;
  if (call.signature.op() == ReduceOp::kPreMulSum) {
    scope([&] { store(at(plan::payloadOf(rank), plan::kFactorOffset), field(0, table::kFactor)); });
  }
}

// The first Signal shows the header at once, to ranks that have chosen another algorithm.
void AlgorithmBuilder::openOverTree(const std::function<void(std::optional<int>, bool)>& between) {
  const RankTree tree(tuning.machine, 0);
  const std::vector<int>& parent = tree.parentOf(rank);
  signal();
  waitForEach(tree.childrenOf(rank), 1);
  signal();
  waitForEach(parent, 1);
  between(parent.empty() ? std::nullopt : std::optional(parent.front()),
          !tree.childrenOf(rank).empty());
  signal();
}

void AlgorithmBuilder::open() {
  tuning.opensOverTree() ? openOverTree([](std::optional<int>, bool) {}) : barrier();
}

void AlgorithmBuilder::publishWindowOffsets() {
  store(plan::payloadOf(rank), Value::in(plan::kInputWindowOffset));
  store(at(plan::payloadOf(rank), kWord), Value::in(plan::kOutputWindowOffset));
}

void AlgorithmBuilder::copyOwn(const Part& to, const Part& from, Value offset, Value most) {
  // An irregular call's table lists no bytes for an own part that is in place.
  if ((planKey.inPlace && !traits.irregular) || !sends(rank) || !receives(rank)) return;
  scope([&] {
    const Value bytes = traits.irregular ? clip(from.bytes, offset, most) : most;
    copy(at(to.start, offset), at(from.start, offset), bytes, planKey.streamed);
  });
}

AlgorithmBuilder::Slice AlgorithmBuilder::slice(int owner, Value offset, Value most) {
  const Value start = add(mul(kStride, owner), offset);
  return {start, clip(Value::in(plan::kTotal), start, most)};
}

Slots::Slots(AlgorithmBuilder& builder, uint64_t count, uint64_t directoryBytes, uint64_t depth)
    : Slots(builder, {directoryBytes, count,
                      std::min(builder.tuning.chunkBytes(count, directoryBytes, depth,
                                                         builder.traits.scatters()),
                               std::bit_floor(builder.planKey.mostChunkBytes)),
                      depth}) {}

Slots Slots::pipelined(AlgorithmBuilder& builder, uint64_t count, uint64_t depth,
                       uint64_t mostChunkBytes) {
  const uint64_t fitsStage = builder.tuning.machine.stageBytes / (depth * count);
  return {builder, {0, count, std::bit_floor(std::min(fitsStage, mostChunkBytes)), depth}};
}

Slots::Slots(AlgorithmBuilder& builder, const plan::Staging& staging)
    : builder_(builder), staging_(staging), pitch_(staging.chunkBytes) {
  builder.plan().staging = staging;
  if (staging.slots > 1 && !builder.traits.irregular) {
    const Value padded = builder.add(AlgorithmBuilder::kBytes, kCacheLine - 1);
    pitch_ = builder.min(builder.compute(Alu::kAnd, padded, ~(kCacheLine - 1)), pitch_);
  }
}

Value Slots::slot(int index, Value offset) {
  const Value turn =
      builder_.compute(Alu::kAnd, offset, (staging_.depth - 1) * staging_.chunkBytes);
  const Value buffer = builder_.add(builder_.mul(turn, staging_.slots), staging_.directoryBytes);
  return builder_.add(buffer, builder_.mul(pitch_, index));
}

}  // namespace hcomm::ops
