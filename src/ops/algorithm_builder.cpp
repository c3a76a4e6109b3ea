#include "ops/algorithm_builder.h"

namespace hcomm::ops {

Script::Script(const Recipe& call, int ownRank, const Tuning& limits)
    : Builder(limits.machine.ranks, call.signature.type(), call.signature.op()),
      recipe(call),
      traffic(trafficOf(call.signature.collective())),
      tuning(limits),
      rank(ownRank),
      ranks(limits.machine.ranks) {
  plan().divisible = !traffic.irregular;
  if (call.signature.op() == ReduceOp::kPreMulSum) {
    scope([&] { store(at(plan::payloadOf(rank), plan::kFactorOffset), field(0, table::kFactor)); });
  }
}

void Script::publishPlaces() {
  store(plan::payloadOf(rank), Value::in(plan::kInputPlace));
  store(at(plan::payloadOf(rank), kWord), Value::in(plan::kOutputPlace));
}

void Script::copyOwn(const Part& to, const Part& from, Value offset, Value most) {
  // An irregular call's table lists no bytes for an own part that is in place.
  if ((recipe.inPlace && !traffic.irregular) || !sends(rank) || !receives(rank)) return;
  scope([&] {
    const Value bytes = traffic.irregular ? clip(from.bytes, offset, most) : most;
    copy(at(to.start, offset), at(from.start, offset), bytes, recipe.streamed);
  });
}

Script::Slice Script::slice(int owner, Value offset, Value most) {
  const Value start = add(mul(kStride, owner), offset);
  return {start, clip(Value::in(plan::kTotal), start, most)};
}

Slots::Slots(Script& script, uint64_t count, uint64_t directoryBytes) : script_(script) {
  const uint64_t chunk = script.tuning.chunkBytes(count, directoryBytes);
  staging_ = {directoryBytes, count, chunk};
  script.plan().staging = staging_;
  pitch_ = chunk;
  if (count > 1 && !script.traffic.irregular) {
    const Value padded = script.add(Script::kBytes, kCacheLine - 1);
    pitch_ = script.min(script.compute(Alu::kAnd, padded, ~(kCacheLine - 1)), chunk);
  }
}

Value Slots::slot(int index, Value offset) {
  const Value odd = script_.compute(Alu::kAnd, offset, staging_.chunkBytes);
  const Value half = script_.add(script_.mul(odd, staging_.slots), staging_.directoryBytes);
  return script_.add(half, script_.mul(pitch_, index));
}

}  // namespace hcomm::ops
