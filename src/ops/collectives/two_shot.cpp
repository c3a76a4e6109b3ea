// Two-shot AllReduce and Reduce: the buffer is cut into one block per rank, each rank reduces its
// own block, and then the ranks collect each other's results. Every element is reduced once instead
// of once per rank. Both shots run on one chunk of every block before the next chunk starts, so the
// data is still in the cache for the second.
#include "ops/algorithms.h"

namespace hcomm::ops {
namespace {

// Reduces this rank's slice, from `peerSource(r)` for the other ranks, into its output and into
// `resultOf(rank)`. Then, once all have done so, collects the other results.
void reduceAndCollect(Script& script, Value offset, Value most, std::invocable<int> auto peerSource,
                      std::invocable<int> auto resultOf) {
  const int self = script.rank;
  script.scope([&] {
    const Script::Slice own = script.slice(self, offset, most);
    std::vector<Address> outputs;
    if (script.receives(self)) outputs.push_back(script.at(plan::output(), own.offset));
    const uint32_t ownOutputs = outputs.size();
    if (script.traffic.root == Root::kNone || ownOutputs == 0) outputs.push_back(resultOf(self));
    const auto source = [&](int peer) {
      return peer == self ? script.at(plan::input(), own.offset) : peerSource(peer);
    };
    script.reduceAll(std::move(outputs), source, own.bytes, ownOutputs);
  });
  script.meet();
  if (!script.receives(self)) return;
  script.forEachPeer([&](int peer) {
    const Script::Slice slice = script.slice(peer, offset, most);
    script.copy(script.at(plan::output(), slice.offset), resultOf(peer), slice.bytes,
                script.recipe.streamed);
  });
}

void forEachChunk(Script& script, const Slots& slots, std::invocable<Value, Value> auto body) {
  script.loop(0, Script::kBytes, slots.chunkBytes(), [&](Value offset) {
    body(offset, script.clip(Script::kBytes, offset, slots.chunkBytes()));
  });
}

}  // namespace

// Slot b of every staging area holds that rank's slice of block b. The result replaces the next
// rank's contribution: the core has just pulled those lines over, and need not fetch others.
void twoShot(Script& script) {
  Slots slots(script, script.ranks);
  forEachChunk(script, slots, [&](Value offset, Value most) {
    const auto slotAt = [&](int owner, int block) {
      return script.at(plan::stageOf(owner), slots.slot(block, offset));
    };
    script.forEachPeer([&](int peer) {
      const Script::Slice slice = script.slice(peer, offset, most);
      script.copy(slotAt(script.rank, peer), script.at(plan::input(), slice.offset), slice.bytes);
    });
    script.meet();
    const Value ownSlot = slots.slot(script.rank, offset);
    reduceAndCollect(
        script, offset, most, [&](int peer) { return script.at(plan::stageOf(peer), ownSlot); },
        [&](int block) { return slotAt((block + 1) % script.ranks, block); });
  });
}

// With the inputs in windows, the first shot reads them where they lie, and only results are
// staged.
void directRead(Script& script) {
  Slots slots(script, 1);
  script.publishPlaces();
  script.meet();
  forEachChunk(script, slots, [&](Value offset, Value most) {
    const Value own = script.add(script.mul(Script::kStride, script.rank), offset);
    const Value slot = slots.slot(0, offset);
    reduceAndCollect(
        script, offset, most,
        [&](int peer) {
          return Address{plan::Region::kPeerInput, peer, own};
        },
        [&](int block) { return script.at(plan::stageOf(block), slot); });
  });
}

}  // namespace hcomm::ops
