// A ring of hosts, for large messages. There is a block for each rank, and each block's partial
// starts on the host after its owner's. Every host folds its own ranks' parts into it and passes it
// on, so it is complete when it comes home: that is ReduceScatter. Finished blocks then go once
// more round the ring, and each host keeps one copy for all of its ranks: that is AllGather.
// AllReduce does both. So a block crosses the network hosts - 1 times for each, which is the least
// that it can, however many ranks each host has. A host's ranks share out the blocks that pass
// through it.
#include "ops/algorithms.h"
#include "ops/multihost/multihost_builder.h"

namespace hcomm::ops {
namespace {

// A block's slot in a rank's staging area holds that rank's part, or else, if the rank carries the
// block, its partial or its result.
class Ring : HostScript {
 public:
  explicit Ring(Script& given)
      : HostScript(given, 0, given.ranks),
        self_(given.rank),
        gateway_(hosts.gateway(self_, hostAt(1))),
        upstream_(hosts.ranksOn(hostAt(-1))) {}

  void write() {
    forEachChunk([&] {
      script.traffic.reduces ? reduceRound() : stageOwnBlock();
      if (script.traffic.root == Root::kReceives) {
        meet({}, self_ == root() ? mates : std::vector<int>());
        if (self_ == root()) collect(host);
      } else if (!script.traffic.splitInput) {
        passResultsRound();
      }
    });
  }

 private:
  int root() const { return script.recipe.signature.root(); }
  int hostAt(int step) const { return (host + hosts.count() + step) % hosts.count(); }

  // The blocks of a Reduce all end on the root's host.
  int ownerOf(int block) const {
    return script.traffic.root == Root::kNone ? block : hosts.rankAt(hosts.of(root()), block);
  }
  int carrierOf(int block, int where) const {
    return hosts.rankAt(where,
                        script.traffic.root == Root::kNone ? hosts.placeOnHost(block) : block);
  }

  // The block's current chunk, in whichever buffer has all the blocks.
  Script::Slice chunkOf(int block) {
    const bool cut = !script.traffic.splitInput && !script.traffic.splitOutput;
    if (cut) return script.slice(block, offset, most);
    return {script.add(script.mul(Script::kStride, block), offset), most};
  }

  void forEachBlockOf(int ownersHost, std::invocable<int> auto body) {
    for (int block = 0; block < script.ranks; ++block) {
      if (hosts.of(ownerOf(block)) == ownersHost) script.scope([&] { body(block); });
    }
  }

  void reduceRound() {
    for (int block = 0; block < script.ranks; ++block) {
      if (carrierOf(block, host) == self_) continue;
      script.scope([&] {
        const Script::Slice chunk = chunkOf(block);
        script.copy(partial(self_, block), script.at(plan::input(), chunk.offset), chunk.bytes);
      });
    }
    meet({}, mates);
    for (int step = 1; step <= hosts.count(); ++step) {
      forEachBlockOf(hostAt(-step), [&](int block) {
        if (carrierOf(block, host) == self_) carry(block, step == 1, step == hosts.count());
      });
      if (step < hosts.count()) meet({gateway_}, upstream_);
    }
  }

  void carry(int block, bool starts, bool finishes) {
    const Script::Slice chunk = chunkOf(block);
    const Value inStage = partial(self_, block).offset;
    const auto slotOf = [&](int rank) { return script.at(plan::stageOf(rank), inStage); };
    const Address own = script.at(plan::input(), chunk.offset);
    plan::Carry step =
        foldOfHost([&](int rank) { return rank == self_ ? own : slotOf(rank); }, chunk.bytes);
    if (!starts) step.partials = {slotOf(carrierOf(block, hostAt(-1)))};
    step.finishes = finishes;
    if (!finishes || !script.traffic.splitInput) step.outputs.push_back(slotOf(self_));
    if (finishes && script.receives(self_)) {
      step.outputs.push_back(
          script.at(plan::output(), script.traffic.splitInput ? offset : chunk.offset));
    }
    script.append(std::move(step));
    if (!finishes) script.ship(gateway_, slotOf(self_), widened(chunk.bytes));
  }

  void stageOwnBlock() {
    script.scope([&] {
      const Address own = script.at(plan::input(), offset);
      script.copy(partial(self_, self_), own, most);
      if (script.recipe.inPlace) return;
      script.copy(script.at(plan::output(), chunkOf(self_).offset), own, most,
                  script.recipe.streamed);
    });
  }

  // What came in one round is collected while the next is under way.
  void passResultsRound() {
    std::vector<int> heard = upstream_;
    heard.insert(heard.end(), mates.begin(), mates.end());
    for (int step = 0; step < hosts.count() - 1; ++step) {
      forEachBlockOf(hostAt(-step), [&](int block) {
        if (carrierOf(block, host) != self_) return;
        script.ship(gateway_, partial(ownerOf(block), block), chunkOf(block).bytes);
      });
      signal({gateway_}, step == 0 ? heard : upstream_);
      if (step > 0) collect(hostAt(-step));
      script.wait();
    }
    collect(hostAt(1));
    collect(host);
  }

  void collect(int ownersHost) {
    forEachBlockOf(ownersHost, [&](int block) {
      if (ownerOf(block) == self_) return;
      const Script::Slice chunk = chunkOf(block);
      script.copy(script.at(plan::output(), chunk.offset), partial(ownerOf(block), block),
                  chunk.bytes, script.recipe.streamed);
    });
  }

  const int self_, gateway_;
  const std::vector<int>& upstream_;
};

}  // namespace

void ring(Script& script) { Ring(script).write(); }

}  // namespace hcomm::ops
