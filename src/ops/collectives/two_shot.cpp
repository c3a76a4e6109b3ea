// Two-shot AllReduce and Reduce: the buffer is cut into one block per rank, each rank reduces its
// own block, and then the ranks collect each other's results. Every element is reduced once instead
// of once per rank. Both shots run on one chunk of every block before the next chunk starts, so the
// data is still in the cache for the second.
#include "ops/algorithms.h"

namespace hcomm::ops {
namespace {

// Reduces this rank's slice, from `peerSource(r)` for the other ranks, into its output and into
// `resultOf(rank)`. Then, once all have done so, collects the other results.
void reduceAndCollect(AlgorithmBuilder& builder, Value offset, Value most,
                      std::invocable<int> auto peerSource, std::invocable<int> auto resultOf) {
  const int self = builder.rank;
  builder.scope([&] {
    const AlgorithmBuilder::Slice own = builder.slice(self, offset, most);
    std::vector<Address> outputs;
    if (builder.receives(self)) outputs.push_back(builder.at(plan::output(), own.offset));
    const uint32_t ownOutputs = outputs.size();
    if (builder.traits.root == Root::kNone || ownOutputs == 0) outputs.push_back(resultOf(self));
    const auto source = [&](int peer) {
      return peer == self ? builder.at(plan::input(), own.offset) : peerSource(peer);
    };
    builder.reduceAll(std::move(outputs), source, own.bytes, ownOutputs);
  });
  builder.barrier();
  if (!builder.receives(self)) return;
  builder.forEachPeer([&](int peer) {
    const AlgorithmBuilder::Slice slice = builder.slice(peer, offset, most);
    builder.copy(builder.at(plan::output(), slice.offset), resultOf(peer), slice.bytes,
                 builder.planKey.streamed);
  });
}

void forEachChunk(AlgorithmBuilder& builder, const Slots& slots,
                  std::invocable<Value, Value> auto body) {
  builder.loop(0, AlgorithmBuilder::kBytes, slots.chunkBytes(), [&](Value offset) {
    body(offset, builder.clip(AlgorithmBuilder::kBytes, offset, slots.chunkBytes()));
  });
}

}  // namespace

// Slot b of every staging area holds that rank's slice of block b. The result replaces the next
// rank's contribution: the core has just pulled those lines over, and need not fetch others.
// Of two ranks, each is the last to read what it staged, and so refills the same buffer.
void twoShot(AlgorithmBuilder& builder) {
  if (builder.ranks == 2) builder.plan().stages = plan::Stages::kKept;
  Slots slots(builder, builder.ranks, 0, builder.ranks == 2 ? 1 : 2);
  forEachChunk(builder, slots, [&](Value offset, Value most) {
    const auto slotAt = [&](int owner, int block) {
      return builder.at(plan::stageOf(owner), slots.slot(block, offset));
    };
    builder.forEachPeer([&](int peer) {
      const AlgorithmBuilder::Slice slice = builder.slice(peer, offset, most);
      builder.copy(slotAt(builder.rank, peer), builder.at(plan::input(), slice.offset), slice.bytes,
                   builder.planKey.streamedStaging);
    });
    builder.barrier();
    const Value ownSlot = slots.slot(builder.rank, offset);
    reduceAndCollect(
        builder, offset, most, [&](int peer) { return builder.at(plan::stageOf(peer), ownSlot); },
        [&](int block) { return slotAt((block + 1) % builder.ranks, block); });
  });
}

// With the inputs in windows, the first shot reads them in place, and only results are staged.
void directRead(AlgorithmBuilder& builder) {
  Slots slots(builder, 1);
  builder.publishWindowOffsets();
  builder.barrier();
  forEachChunk(builder, slots, [&](Value offset, Value most) {
    const Value own = builder.add(builder.mul(AlgorithmBuilder::kStride, builder.rank), offset);
    const Value slot = slots.slot(0, offset);
    reduceAndCollect(
        builder, offset, most,
        [&](int peer) {
          return Address{plan::Region::kPeerInput, peer, own};
        },
        [&](int block) { return builder.at(plan::stageOf(block), slot); });
  });
}

}  // namespace hcomm::ops
