// A ring of hosts, for large messages. There is a block for each rank, whose partial starts on the
// host after its owner's. Every host folds its own ranks' parts into it and passes it on, so it is
// complete on reaching the owner's host: that is ReduceScatter. Finished blocks then go round
// again, and each host keeps one copy for all of its ranks: that is AllGather. AllReduce does both.
// In each phase a block crosses the network hosts - 1 times, the least possible, however many ranks
// a host has. A host's ranks share out the blocks that pass through it.
#include "ops/algorithms.h"
#include "ops/multihost/multihost_builder.h"

namespace hcomm::ops {
namespace {

// A block's slot in a rank's staging area holds that rank's part, or else, if the rank folds the
// block, its partial or its result.
class Ring : MultihostBuilder {
 public:
  explicit Ring(AlgorithmBuilder& given)
      : MultihostBuilder(given, 0, given.ranks, depthFor(given)),
        self_(given.rank),
        gateway_(hosts.gateway(self_, hostAt(1))),
        upstream_(hosts.ranksOn(hostAt(-1))) {}

  void write() {
    forEachChunk([&] {
      builder.traits.reduces ? reduceRound() : stageOwnBlock();
      if (builder.traits.root == Root::kReceives) {
        barrier({}, self_ == root() ? localPeers : std::vector<int>());
        if (self_ == root()) collect(host);
      } else if (!builder.traits.splitInput) {
        passResultsRound();
      }
    });
  }

 private:
  // In an AllReduce, a chunk's results show that its partials have been read, and the next chunk's
  // partials show the same of those results. So one buffer is enough, and it stays in the cache.
  static uint64_t depthFor(const AlgorithmBuilder& given) {
    return given.planKey.signature.collective() == Collective::kAllReduce ? 1 : 2;
  }

  int root() const { return builder.planKey.signature.root(); }
  int hostAt(int step) const { return (host + hosts.count() + step) % hosts.count(); }

  // The blocks of a Reduce all end on the root's host.
  int ownerOf(int block) const {
    return builder.traits.root == Root::kNone ? block : hosts.rankAt(hosts.of(root()), block);
  }
  int partialOwnerOf(int block, int where) const {
    return hosts.rankAt(where, builder.traits.root == Root::kNone ? hosts.idOnHost(block) : block);
  }

  // The block's current chunk, in whichever buffer has all the blocks.
  AlgorithmBuilder::Slice chunkOf(int block) {
    const bool cut = !builder.traits.splitInput && !builder.traits.splitOutput;
    if (cut) return builder.slice(block, offset, most);
    return {builder.add(builder.mul(AlgorithmBuilder::kStride, block), offset), most};
  }

  void forEachBlockOf(int ownersHost, std::invocable<int> auto body) {
    for (int block = 0; block < builder.ranks; ++block) {
      if (hosts.of(ownerOf(block)) == ownersHost) builder.scope([&] { body(block); });
    }
  }

  void reduceRound() {
    for (int block = 0; block < builder.ranks; ++block) {
      if (partialOwnerOf(block, host) == self_) continue;
      builder.scope([&] {
        const AlgorithmBuilder::Slice chunk = chunkOf(block);
        builder.copy(partial(self_, block), builder.at(plan::input(), chunk.offset), chunk.bytes);
      });
    }
    barrier({}, localPeers);
    for (int step = 1; step <= hosts.count(); ++step) {
      forEachBlockOf(hostAt(-step), [&](int block) {
        if (partialOwnerOf(block, host) == self_)
          reducePartial(block, step == 1, step == hosts.count());
      });
      if (step < hosts.count()) barrier({gateway_}, upstream_);
    }
  }

  void reducePartial(int block, bool starts, bool finishes) {
    const AlgorithmBuilder::Slice chunk = chunkOf(block);
    const Value inStage = partial(self_, block).offset;
    const auto slotOf = [&](int rank) { return builder.at(plan::stageOf(rank), inStage); };
    const Address own = builder.at(plan::input(), chunk.offset);
    plan::ReducePartial step =
        foldOfHost([&](int rank) { return rank == self_ ? own : slotOf(rank); }, chunk.bytes);
    if (!starts) step.partials = {slotOf(partialOwnerOf(block, hostAt(-1)))};
    step.finishes = finishes;
    if (!finishes || !builder.traits.splitInput) step.outputs.push_back(slotOf(self_));
    if (finishes && builder.receives(self_)) {
      step.outputs.push_back(
          builder.at(plan::output(), builder.traits.splitInput ? offset : chunk.offset));
    }
    builder.append(std::move(step));
    if (!finishes) builder.put(gateway_, slotOf(self_), widened(chunk.bytes));
  }

  void stageOwnBlock() {
    builder.scope([&] {
      const Address own = builder.at(plan::input(), offset);
      builder.copy(partial(self_, self_), own, most);
      if (builder.planKey.inPlace) return;
      builder.copy(builder.at(plan::output(), chunkOf(self_).offset), own, most,
                   builder.planKey.streamed);
    });
  }

  // What came in one round is collected while the next is under way.
  void passResultsRound() {
    std::vector<int> heard = upstream_;
    heard.insert(heard.end(), localPeers.begin(), localPeers.end());
    for (int step = 0; step < hosts.count() - 1; ++step) {
      forEachBlockOf(hostAt(-step), [&](int block) {
        if (partialOwnerOf(block, host) != self_) return;
        builder.put(gateway_, partial(ownerOf(block), block), chunkOf(block).bytes);
      });
      builder.signal({gateway_});
      if (step > 0) collect(hostAt(-step));
      builder.wait(step == 0 ? heard : upstream_);
    }
    collect(hostAt(1));
    collect(host);
  }

  void collect(int ownersHost) {
    forEachBlockOf(ownersHost, [&](int block) {
      if (ownerOf(block) == self_) return;
      const AlgorithmBuilder::Slice chunk = chunkOf(block);
      builder.copy(builder.at(plan::output(), chunk.offset), partial(ownerOf(block), block),
                   chunk.bytes, builder.planKey.streamed);
    });
  }

  const int self_, gateway_;
  const std::vector<int>& upstream_;
};

}  // namespace

void ring(AlgorithmBuilder& builder) { Ring(builder).write(); }

}  // namespace hcomm::ops
