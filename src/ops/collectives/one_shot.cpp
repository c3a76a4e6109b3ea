// One-shot: every rank stages what it sends, passes one barrier, and then reads what it receives
// straight from the peers' staging, reducing all sources in one pass if the collective reduces. A
// part that goes to every peer is staged once, and a rank's own part is never staged.
//
// A long message repeats that chunk by chunk. A chunk is staged before any of it is overwritten, so
// this works in place, with any memory: it is the algorithm that every other can fall back to.
// Across hosts, what is staged is put to each host that needs it, once for all of its ranks.
//
// Two ranks swap staging areas instead of alternating halves: each writes its next chunk where it
// has just read the other's, to cache lines already in its own cache.
//
// With a root, the data goes one way, so the senders run ahead in short chunks. Each rank signals a
// round before it reads the previous one, which keeps the flags' delay out of the copying.
#include "ops/algorithms.h"
#include "ops/collectives/exchange.h"

namespace hcomm::ops {
namespace {

// Otherwise all the receivers read one slot, or there is only one receiver.
bool hasSlotPerReceiver(const AlgorithmBuilder& builder) {
  return builder.traits.splitInput &&
         (builder.ranks != 2 || builder.tuning.machine.hosts.several());
}

class OneShot {
 public:
  OneShot(AlgorithmBuilder& builder, Slots& slots, Exchange& exchange)
      : builder_(builder),
        slots_(slots),
        exchange_(exchange),
        chunk_(slots.chunkBytes()),
        swaps_(builder.tuning.swaps(builder.traits)),
        ownPartLast_(builder.traits.scatters() && !builder.tuning.machine.hosts.several()) {}

  void write() {
    const bool irregular = builder_.traits.irregular;
    if (builder_.tuning.pipelines(builder_.traits)) return pipelinedRounds();
    if (!irregular && !swaps_) {
      rounds(0, AlgorithmBuilder::kBytes);
      if (ownPartLast_) copyOwn(0, AlgorithmBuilder::kBytes);
      return;
    }
    // Only the first round can tell the ranks how many more an irregular exchange has.
    const Value most = irregular ? chunk_ : builder_.min(AlgorithmBuilder::kBytes, chunk_);
    stage(0, most);
    exchange_.announce();
    builder_.signal();
    copyOwn(0, most);
    builder_.wait();
    const Value longest = exchange_.agree();
    receive(0, most);
    swaps_ ? pairsOfRounds(chunk_, longest) : rounds(chunk_, longest);
    // The next exchange starts again with the directory and the first half.
    if (builder_.traits.batched) builder_.barrier();
  }

 private:
  void round(Value offset, Value most) {
    stage(offset, most);
    builder_.signal();
    if (!ownPartLast_) copyOwn(offset, most);
    builder_.wait();
    receive(offset, most);
  }

  // A peer's signal says that it has finished reading the chunk three before, so that the one which
  // is staged next needs at least a fourth buffer.
  void pipelinedRounds() {
    const Value bytes = AlgorithmBuilder::kBytes;
    // A Gather's root copies its own block first, while senders may still be on their way. A
    // Broadcast's copies what it has just staged.
    const bool ownPartFirst = builder_.traits.splitOutput;
    const Value first = builder_.min(bytes, chunk_);
    stage(0, first);
    builder_.signal();
    if (!ownPartLast_) copyOwn(0, ownPartFirst ? bytes : first);
    builder_.loop(chunk_, bytes, chunk_, [&](Value offset) {
      const Value most = upTo(bytes, offset, chunk_);
      stage(offset, most);
      builder_.wait();
      builder_.signal();
      if (!ownPartFirst && !ownPartLast_) copyOwn(offset, most);
      receive(builder_.compute(Alu::kSub, offset, chunk_), chunk_);
    });
    if (ownPartLast_) copyOwn(0, bytes);
    const Value last =
        builder_.compute(Alu::kAnd, builder_.compute(Alu::kSub, bytes, 1), ~(chunk_ - 1));
    builder_.wait();
    receive(last, builder_.compute(Alu::kSub, bytes, last));
  }

  void rounds(Value from, Value to) {
    builder_.loop(from, to, chunk_, [&](Value offset) {
      round(offset, builder_.traits.irregular ? chunk_ : upTo(to, offset, chunk_));
    });
  }

  // The two rounds of a pair are equally long, so they leave every line as the first round did.
  // The next call relies on that: each rank has last read its peer's area.
  void pairsOfRounds(Value from, Value to) {
    builder_.loop(from, to, 2 * chunk_, [&](Value offset) {
      const Value both = upTo(to, offset, 2 * chunk_);
      const Value half =
          builder_.compute(Alu::kShiftRight, builder_.add(both, 2 * kCacheLine - 1), 1);
      const Value first = builder_.min(builder_.compute(Alu::kAnd, half, ~(kCacheLine - 1)), both);
      swapped_ = true;
      round(offset, first);
      swapped_ = false;
      round(builder_.add(offset, first), builder_.compute(Alu::kSub, both, first));
    });
  }

  Value upTo(Value end, Value offset, uint64_t most) {
    return builder_.min(builder_.compute(Alu::kSub, end, offset), most);
  }

  void stage(Value offset, Value most) {
    const int self = builder_.rank;
    bool stagedForAll = false;
    builder_.forEachPeer([&](int peer) {
      if (!builder_.sends(self) || !builder_.receives(peer) || stagedForAll) return;
      const Part part = exchange_.sentTo(peer);
      builder_.copy(staged(self, slotOf(peer, offset)), builder_.at(part.start, offset),
                    lengthOf(part, offset, most), builder_.planKey.streamedStaging);
      stagedForAll = !builder_.traits.splitInput;
    });
    if (builder_.sends(self)) put(offset, most);
  }

  void copyOwn(Value offset, Value most) {
    if (builder_.traits.reduces) return;
    builder_.scope([&] {
      const Part from = exchange_.sentTo(builder_.rank);
      builder_.copyOwn(exchange_.receivedFrom(builder_.rank), from, offset, most);
    });
  }

  void put(Value offset, Value most) {
    builder_.forEachOtherHost([&](int gateway, std::span<const int> receivers) {
      for (const int peer : receivers) {
        if (!builder_.receives(peer)) continue;
        builder_.scope([&] {
          builder_.put(gateway, staged(builder_.rank, slotOf(peer, offset)),
                       lengthOf(exchange_.sentTo(peer), offset, most));
        });
        if (!builder_.traits.splitInput) return;
      }
    });
  }

  void receive(Value offset, Value most) {
    const int self = builder_.rank;
    if (!builder_.receives(self)) return;
    builder_.scope([&] {
      const Value slot = slotOf(self, offset);
      if (builder_.traits.reduces) return reduce(slot, offset, most);
      builder_.forEachPeer([&](int peer) {
        if (!builder_.sends(peer)) return;
        const Part part = exchange_.receivedFrom(peer);
        builder_.copy(builder_.at(part.start, offset), staged(peer, slot),
                      lengthOf(part, offset, most), builder_.planKey.streamed);
      });
    });
  }

  void reduce(Value slot, Value offset, Value most) {
    const Part own = exchange_.sentTo(builder_.rank);
    const Address ownChunk = builder_.at(own.start, offset);
    const auto source = [&](int peer) {
      return peer == builder_.rank ? ownChunk : staged(peer, slot);
    };
    builder_.reduceAll({builder_.at(plan::output(), offset)}, source, lengthOf(own, offset, most),
                       1);
  }

  Address staged(int sender, Value slot) {
    return builder_.at(plan::stageOf(swapped_ ? 1 - sender : sender), slot);
  }

  Value slotOf(int receiver, Value offset) {
    if (swaps_) return slots_.slot(0, 0);
    return slots_.slot(hasSlotPerReceiver(builder_) ? receiver : 0, offset);
  }

  Value lengthOf(const Part& part, Value offset, Value most) {
    return builder_.traits.irregular ? builder_.clip(part.bytes, offset, most) : most;
  }

  AlgorithmBuilder& builder_;
  Slots& slots_;
  Exchange& exchange_;
  const uint64_t chunk_;
  const bool swaps_;
  const bool ownPartLast_;  // A Scatter's root copies its own block when no receiver waits for it.
  bool swapped_ = false;    // In the round being written, each stages in the other's area.
};

}  // namespace

void oneShot(AlgorithmBuilder& builder) {
  const Tuning& tuning = builder.tuning;
  const bool pipelines = tuning.pipelines(builder.traits);
  if (tuning.swaps(builder.traits)) builder.plan().stages = plan::Stages::kTraded;
  if (pipelines && builder.ranks == 2) {
    const bool sends = builder.sends(builder.rank) && builder.receives(1 - builder.rank);
    builder.plan().stages = sends ? plan::Stages::kSentOneWay : plan::Stages::kReceivedOneWay;
  }
  builder.putFactor();
  const uint64_t count = hasSlotPerReceiver(builder) ? builder.ranks : 1;
  Slots slots = pipelines ? Slots(builder, count, 0, tuning.pipelineDepth())
                          : Slots(builder, count, Exchange::directoryBytes(builder));
  Exchange::forEach(builder,
                    [&](Exchange& exchange) { OneShot(builder, slots, exchange).write(); });
}

}  // namespace hcomm::ops
