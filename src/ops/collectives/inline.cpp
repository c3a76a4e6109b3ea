// The algorithms that need nothing but the header.
#include <optional>

#include "ops/algorithms.h"
#include "ops/collectives/exchange.h"

namespace hcomm::ops {

// A barrier, or any collective of count 0: the ranks only compare their signatures.
void barrier(AlgorithmBuilder& builder) { builder.barrier(); }

// The whole input travels in the flag's own cache line, so a peer that sees the flag already has
// the data. One line moves between each pair of cores, which is the least that can. An irregular
// call has two ranks, and only the peer's part travels, with its length.
void inlineExchange(AlgorithmBuilder& builder) {
  Exchange::forEach(builder, [&](Exchange& exchange) {
    const int self = builder.rank;
    const bool irregular = builder.traits.irregular;
    builder.putFactor();
    if (irregular) {
      const Part sent = exchange.sentTo(1 - self);
      builder.copy(plan::payloadOf(self), sent.start, sent.bytes);
      exchange.announceCount(1 - self, sent.bytes);
    } else if (builder.sends(self)) {
      const int blocks = builder.traits.splitInput ? builder.ranks : 1;
      const Value bytes = builder.mul(AlgorithmBuilder::kBytes, blocks);
      builder.copy(plan::payloadOf(self), plan::input(), bytes);
      builder.putToAll(plan::payloadOf(self), bytes);
    }
    builder.signal();
    const Part own = exchange.sentTo(self);
    if (!builder.traits.reduces) builder.copyOwn(exchange.receivedFrom(self), own, 0, own.bytes);
    // The table is read while the flag is on its way.
    const std::optional listed =
        irregular ? std::optional(exchange.receivedFrom(1 - self)) : std::nullopt;
    builder.wait();
    if (listed) exchange.checkCount(1 - self, listed->bytes);
    if (!builder.receives(self)) return;

    const auto partFrom = [&](int peer) {
      if (peer == self) return own.start;
      return builder.at(plan::payloadOf(peer), irregular ? 0 : own.start.offset);
    };
    if (builder.traits.reduces) return builder.reduceAll({plan::output()}, partFrom, own.bytes, 0);
    builder.forEachPeer([&](int peer) {
      if (!builder.sends(peer)) return;
      const Part to = listed ? *listed : exchange.receivedFrom(peer);
      builder.copy(to.start, partFrom(peer), to.bytes);
    });
  });
}

}  // namespace hcomm::ops
