// The algorithms that need nothing but the header.
#include "ops/algorithms.h"
#include "ops/collectives/exchange.h"

namespace hcomm::ops {

// A barrier, or any collective of count 0: the ranks only compare their signatures.
void barrier(AlgorithmBuilder& builder) { builder.barrier(); }

// The whole input travels in the flag's own cache line, so a peer that sees the flag already has
// the data. One line moves between each pair of cores, which is the least that can.
void inlineExchange(AlgorithmBuilder& builder) {
  Exchange::forEach(builder, [&](Exchange& exchange) {
    const int self = builder.rank;
    builder.putFactor();
    if (builder.sends(self)) {
      const int blocks = builder.traits.splitInput ? builder.ranks : 1;
      const Value bytes = builder.mul(AlgorithmBuilder::kBytes, blocks);
      builder.copy(plan::payloadOf(self), plan::input(), bytes);
      builder.putToAll(plan::payloadOf(self), bytes);
    }
    builder.signal();
    const Part own = exchange.sentTo(self);
    if (!builder.traits.reduces) {
      builder.copyOwn(exchange.receivedFrom(self), own, 0, AlgorithmBuilder::kBytes);
    }
    builder.wait();
    if (!builder.receives(self)) return;

    const auto partFrom = [&](int peer) {
      return peer == self ? own.start : builder.at(plan::payloadOf(peer), own.start.offset);
    };
    if (builder.traits.reduces) {
      return builder.reduceAll({plan::output()}, partFrom, AlgorithmBuilder::kBytes, 0);
    }
    builder.forEachPeer([&](int peer) {
      if (!builder.sends(peer)) return;
      builder.copy(exchange.receivedFrom(peer).start, partFrom(peer), AlgorithmBuilder::kBytes);
    });
  });
}

}  // namespace hcomm::ops
