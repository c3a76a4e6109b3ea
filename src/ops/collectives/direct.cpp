// Direct algorithms stage nothing. The ranks meet to learn where each other's buffers lie, work on
// those buffers, and meet again, so that no call returns while a peer is still using its memory.
#include "ops/algorithms.h"
#include "ops/collectives/exchange.h"

namespace hcomm::ops {
namespace {

// The most that one transfer may move on every engine.
constexpr uint64_t kLongestTransfer = 256 * kMiB;

// Each rank reduces one block of the inputs and stores the result in every output that wants it.
// Only that rank touches the block, in any buffer, so this works in place.
void reduceBlocks(Script& script) {
  const int self = script.rank;
  script.plan().writesPeers = true;
  script.meet();
  const Script::Slice own = script.slice(self, 0, Script::kBytes);
  std::vector<Address> outputs;
  if (script.receives(self)) outputs.push_back(script.at(plan::output(), own.offset));
  script.forEachPeer([&](int peer) {
    if (script.receives(peer)) outputs.push_back({plan::Region::kPeerOutput, peer, own.offset});
  });
  const auto source = [&](int peer) {
    return Address{peer == self ? plan::Region::kInput : plan::Region::kPeerInput, peer,
                   own.offset};
  };
  const uint32_t streamed = outputs.size();
  script.reduceAll(std::move(outputs), source, own.bytes, streamed);
  script.meet();
}

// Runs `body(offset, bytes)` on the whole part. A regular call is cut by the engines that need it.
void inTransfers(Script& script, const Part& part, std::invocable<Value, Value> auto body) {
  if (!script.traffic.irregular) return body(0, part.bytes);
  script.loop(0, part.bytes, kLongestTransfer, [&](Value offset) {
    body(offset, script.clip(part.bytes, offset, kLongestTransfer));
  });
}

// Each rank reads its parts out of the peers' inputs, which lie in `region`.
void pullParts(Script& script, Exchange& exchange, plan::Region region) {
  const int self = script.rank;
  exchange.announce();
  script.meet();
  exchange.agree();
  if (script.traffic.reduces) {
    const Part own = exchange.sentTo(self);
    const auto source = [&](int peer) {
      return peer == self ? own.start : Address{region, peer, own.start.offset};
    };
    script.reduceAll({plan::output()}, source, own.bytes, 1);
    return script.meet();
  }

  script.forEachPeer([&](int peer) {
    if (!script.sends(peer) || !script.receives(self)) return;
    const Address from{region, peer, exchange.offsetAt(peer)};
    const Part to = exchange.receivedFrom(peer);
    inTransfers(script, to, [&](Value offset, Value bytes) {
      script.copy(script.at(to.start, offset), script.at(from, offset), bytes,
                  script.recipe.streamed);
    });
  });
  // The peers need not wait for the copy that involves none of them.
  script.signal();
  const Part from = exchange.sentTo(self);
  const Part to = exchange.receivedFrom(self);
  inTransfers(script, from,
              [&](Value offset, Value bytes) { script.copyOwn(to, from, offset, bytes); });
  script.wait();
}

void pull(Script& script, plan::Region region) {
  script.plan().staging.directoryBytes = Exchange::directoryBytes(script);
  Exchange::forEach(script, [&](Exchange& exchange) { pullParts(script, exchange, region); });
}

}  // namespace

// The buffers lie in windows, which every rank has mapped.
void direct(Script& script) {
  script.publishPlaces();
  if (script.traffic.reduces && !script.traffic.splitInput) return reduceBlocks(script);
  pull(script, plan::Region::kPeerInput);
}

// The buffers lie anywhere, and the kernel copies from one address space to the other.
void singleCopy(Script& script) {
  script.publishPlaces();
  pull(script, plan::Region::kPrivateInput);
}

}  // namespace hcomm::ops
