// One-shot: every rank stages what it sends, meets the others once, and then reads what it receives
// straight from their staging, reducing all sources in one pass if the collective reduces. A part
// that goes to every peer is staged once, and a rank's own part is never staged.
//
// A long message repeats that chunk by chunk. A chunk is staged before any of it is overwritten, so
// this works in place, with any memory: it is the algorithm that every other can fall back to.
// Across hosts, what is staged is shipped to each host that needs it, once for all of its ranks.
//
// Two ranks need no second half to stage in: each writes its next chunk where it has just read the
// other's, in lines that its core already holds.
#include "ops/algorithms.h"
#include "ops/collectives/exchange.h"

namespace hcomm::ops {
namespace {

class OneShot {
 public:
  OneShot(Script& script, Slots& slots, Exchange& exchange)
      : script_(script),
        slots_(slots),
        exchange_(exchange),
        chunk_(slots.chunkBytes()),
        trades_(script.tuning.trades(script.traffic)) {}

  void write() {
    const bool irregular = script_.traffic.irregular;
    if (!irregular && !trades_) return rounds(0, Script::kBytes);
    // Only the first round can tell the ranks how many more an irregular exchange has.
    const Value most = irregular ? chunk_ : script_.min(Script::kBytes, chunk_);
    exchange_.announce();
    send(0, most);
    script_.wait();
    const Value longest = exchange_.agree();
    receive(0, most);
    trades_ ? pairsOfRounds(chunk_, longest) : rounds(chunk_, longest);
    // The next exchange starts again with the directory and the first half.
    if (script_.traffic.batched) script_.meet();
  }

 private:
  void round(Value offset, Value most) {
    send(offset, most);
    script_.wait();
    receive(offset, most);
  }

  void rounds(Value from, Value to) {
    script_.loop(from, to, chunk_, [&](Value offset) {
      round(offset, script_.traffic.irregular ? chunk_ : upTo(to, offset, chunk_));
    });
  }

  // The two rounds of a pair are equally long, so they leave every line as the first round did,
  // which is how the next call expects to find it.
  void pairsOfRounds(Value from, Value to) {
    script_.loop(from, to, 2 * chunk_, [&](Value offset) {
      const Value both = upTo(to, offset, 2 * chunk_);
      const Value half =
          script_.compute(Alu::kShiftRight, script_.add(both, 2 * kCacheLine - 1), 1);
      const Value first = script_.min(script_.compute(Alu::kAnd, half, ~(kCacheLine - 1)), both);
      swapped_ = true;
      round(offset, first);
      swapped_ = false;
      round(script_.add(offset, first), script_.compute(Alu::kSub, both, first));
    });
  }

  Value upTo(Value end, Value offset, uint64_t most) {
    return script_.min(script_.compute(Alu::kSub, end, offset), most);
  }

  void send(Value offset, Value most) {
    const int self = script_.rank;
    bool stagedForAll = false;
    script_.forEachPeer([&](int peer) {
      if (!script_.sends(self) || !script_.receives(peer) || stagedForAll) return;
      const Part part = exchange_.sentTo(peer);
      script_.copy(staged(self, slotOf(peer, offset)), script_.at(part.start, offset),
                   lengthOf(part, offset, most));
      stagedForAll = !script_.traffic.splitInput;
    });
    if (script_.sends(self)) ship(offset, most);
    script_.signal();
    if (script_.traffic.reduces) return;
    script_.scope([&] {
      const Part from = exchange_.sentTo(self);
      script_.copyOwn(exchange_.receivedFrom(self), from, offset, most);
    });
  }

  void ship(Value offset, Value most) {
    script_.forEachOtherHost([&](int gateway, std::span<const int> receivers) {
      for (const int peer : receivers) {
        if (!script_.receives(peer)) continue;
        script_.scope([&] {
          script_.ship(gateway, staged(script_.rank, slotOf(peer, offset)),
                       lengthOf(exchange_.sentTo(peer), offset, most));
        });
        if (!script_.traffic.splitInput) return;
      }
    });
  }

  void receive(Value offset, Value most) {
    const int self = script_.rank;
    if (!script_.receives(self)) return;
    script_.scope([&] {
      const Value slot = slotOf(self, offset);
      if (script_.traffic.reduces) return reduce(slot, offset, most);
      script_.forEachPeer([&](int peer) {
        if (!script_.sends(peer)) return;
        const Part part = exchange_.receivedFrom(peer);
        script_.copy(script_.at(part.start, offset), staged(peer, slot),
                     lengthOf(part, offset, most), script_.recipe.streamed);
      });
    });
  }

  void reduce(Value slot, Value offset, Value most) {
    const Part own = exchange_.sentTo(script_.rank);
    const Address ownChunk = script_.at(own.start, offset);
    const auto source = [&](int peer) {
      return peer == script_.rank ? ownChunk : staged(peer, slot);
    };
    script_.reduceAll({script_.at(plan::output(), offset)}, source, lengthOf(own, offset, most), 1);
  }

  Address staged(int sender, Value slot) {
    return script_.at(plan::stageOf(swapped_ ? 1 - sender : sender), slot);
  }

  Value slotOf(int receiver, Value offset) {
    if (trades_) return slots_.slot(0, 0);
    return slots_.slot(script_.traffic.splitInput ? receiver : 0, offset);
  }

  Value lengthOf(const Part& part, Value offset, Value most) {
    return script_.traffic.irregular ? script_.clip(part.bytes, offset, most) : most;
  }

  Script& script_;
  Slots& slots_;
  Exchange& exchange_;
  const uint64_t chunk_;
  const bool trades_;
  bool swapped_ = false;  // In the round being written, each stages in the other's area.
};

}  // namespace

void oneShot(Script& script) {
  const bool trades = script.tuning.trades(script.traffic);
  script.plan().tradesStages = trades;
  script.shipFactor();
  Slots slots(script, script.traffic.splitInput && !trades ? script.ranks : 1,
              Exchange::directoryBytes(script));
  Exchange::forEach(script, [&](Exchange& exchange) { OneShot(script, slots, exchange).write(); });
}

}  // namespace hcomm::ops
