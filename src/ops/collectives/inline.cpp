// The algorithms that need nothing but the header.
#include "ops/algorithms.h"
#include "ops/collectives/exchange.h"

namespace hcomm::ops {

// A barrier, or any collective of count 0: the ranks only compare their signatures.
void barrier(Script& script) { script.meet(); }

// The whole input travels in the flag's own cache line, so a peer that sees the flag already has
// the data. One line moves between each pair of cores, which is the least that can.
void inlineExchange(Script& script) {
  Exchange::forEach(script, [&](Exchange& exchange) {
    const int self = script.rank;
    script.shipFactor();
    if (script.sends(self)) {
      const int blocks = script.traffic.splitInput ? script.ranks : 1;
      const Value bytes = script.mul(Script::kBytes, blocks);
      script.copy(plan::payloadOf(self), plan::input(), bytes);
      script.shipToAll(plan::payloadOf(self), bytes);
    }
    script.signal();
    const Part own = exchange.sentTo(self);
    if (!script.traffic.reduces) {
      script.copyOwn(exchange.receivedFrom(self), own, 0, Script::kBytes);
    }
    script.wait();
    if (!script.receives(self)) return;

    const auto partFrom = [&](int peer) {
      return peer == self ? own.start : script.at(plan::payloadOf(peer), own.start.offset);
    };
    if (script.traffic.reduces) {
      return script.reduceAll({plan::output()}, partFrom, Script::kBytes, 0);
    }
    script.forEachPeer([&](int peer) {
      if (!script.sends(peer)) return;
      script.copy(exchange.receivedFrom(peer).start, partFrom(peer), Script::kBytes);
    });
  });
}

}  // namespace hcomm::ops
