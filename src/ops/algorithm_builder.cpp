#include "ops/algorithm_builder.h"

namespace hcomm::ops {

AlgorithmBuilder::AlgorithmBuilder(const PlanKey& call, int ownRank, const Tuning& limits)
    : Builder(limits.machine.ranks, call.signature.type(), call.signature.op()),
      planKey(call),
      traits(traitsOf(call.signature.collective())),
      tuning(limits),
      rank(ownRank),
      ranks(limits.machine.ranks) {
  plan().divisible = !traits.irregular;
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
    : builder_(builder) {
  const uint64_t chunk = builder.tuning.chunkBytes(count, directoryBytes);
  staging_ = {directoryBytes, count, chunk};
  builder.plan().staging = staging_;
  pitch_ = chunk;
  if (count > 1 && !builder.traits.irregular) {
    const Value padded = builder.add(AlgorithmBuilder::kBytes, kCacheLine - 1);
    pitch_ = builder.min(builder.compute(Alu::kAnd, padded, ~(kCacheLine - 1)), chunk);
  }
}

Value Slots::slot(int index, Value offset) {
  const Value odd = builder_.compute(Alu::kAnd, offset, staging_.chunkBytes);
  const Value half = builder_.add(builder_.mul(odd, staging_.slots), staging_.directoryBytes);
  return builder_.add(half, builder_.mul(pitch_, index));
}

}  // namespace hcomm::ops
