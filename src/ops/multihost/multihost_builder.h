// What the hierarchical algorithms share: rounds among some of the ranks, and a host's partial.
#pragma once

#include "ops/algorithm_builder.h"

namespace hcomm::ops {

class MultihostBuilder {
 public:
  // A chunk has `slots` slots of elements and `partials` of the accumulator type.
  MultihostBuilder(AlgorithmBuilder& given, int slots, int partials, uint64_t depth = 2)
      : builder(given),
        hosts(given.tuning.machine.hosts),
        host(hosts.of(given.rank)),
        widening_(given.traits.reduces ? wideningOf(given.planKey.signature.type()) : 1),
        narrowSlots_(slots),
        slots_(given, slots + partials * widening_, isWeighted() ? factorBytes() : 0, depth) {
    for (const int rank : hosts.ranksOn(host)) {
      if (rank != builder.rank) localPeers.push_back(rank);
    }
  }

  // The rounds that `body` writes are those of every chunk.
  void forEachChunk(std::invocable auto body) {
    builder.loop(0, AlgorithmBuilder::kBytes, slots_.chunkBytes(), [&](Value chunkOffset) {
      offset = chunkOffset;
      most = builder.clip(AlgorithmBuilder::kBytes, offset, slots_.chunkBytes());
      body();
    });
  }

  Address slot(int owner, int index) {
    return builder.at(plan::stageOf(owner), slots_.slot(index, offset));
  }
  Address partial(int owner, int index) { return slot(owner, narrowSlots_ + index * widening_); }
  Value widened(Value bytes) { return builder.mul(bytes, widening_); }

  void barrier(const std::vector<int>& gateways, const std::vector<int>& peers) {
    builder.signal(gateways);
    builder.wait(peers);
  }

  // A step that folds `from(r)` for each rank of this host. An earlier Wait must cover them all.
  plan::ReducePartial foldOfHost(std::invocable<int> auto from, Value bytes) {
    plan::ReducePartial step{.bytes = bytes};
    for (const int rank : hosts.ranksOn(host)) {
      step.sources.push_back(from(rank));
      if (!isWeighted()) continue;
      step.factors = plan::stageOf(builder.rank);
      builder.scope([&] {
        builder.store(builder.at(*step.factors, hosts.idOnHost(rank) * kWord),
                      builder.load(builder.at(plan::payloadOf(rank), plan::kFactorOffset)));
      });
    }
    return step;
  }

  AlgorithmBuilder& builder;
  const Hosts& hosts;
  const int host;
  std::vector<int> localPeers;  // The other ranks of this host.
  Value offset, most;           // Of the current chunk.

 private:
  bool isWeighted() const { return builder.planKey.signature.op() == ReduceOp::kPreMulSum; }
  uint64_t factorBytes() const { return roundUp(builder.ranks * kWord, kCacheLine); }

  const int widening_, narrowSlots_;
  Slots slots_;
};

}  // namespace hcomm::ops
