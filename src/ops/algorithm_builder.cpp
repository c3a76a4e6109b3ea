#include "ops/algorithm_builder.h"

#include <algorithm>
#include <bit>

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

Slots::Slots(AlgorithmBuilder& builder, uint64_t count, uint64_t directoryBytes)
    : Slots(builder, {directoryBytes, count, builder.tuning.chunkBytes(count, directoryBytes)}) {}

Slots Slots::pipelined(AlgorithmBuilder& builder, uint64_t count) {
  constexpr uint64_t kDepth = 4;
  const uint64_t chunk = std::min(builder.tuning.chunkBytes(count, 0, kDepth),
                                  std::bit_floor(builder.tuning.pipelineChunkBytes));
  return {builder, {0, count, chunk, kDepth}};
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
