// Direct algorithms stage nothing. A first barrier publishes where each rank's buffers lie. A
// second, after the work on them, keeps a call from returning while a peer still uses its memory.
#include "ops/algorithms.h"
#include "ops/collectives/exchange.h"

namespace hcomm::ops {
namespace {

// The most that one transfer may move on every engine.
constexpr uint64_t kLongestTransfer = 256 * kMiB;

// Each rank reduces one block of the inputs and stores the result in every output that wants it.
// Only that rank touches the block, in any buffer, so this works in place.
void reduceBlocks(AlgorithmBuilder& builder) {
  const int self = builder.rank;
  builder.plan().writesPeers = true;
  builder.barrier();
  const AlgorithmBuilder::Slice own = builder.slice(self, 0, AlgorithmBuilder::kBytes);
  std::vector<Address> outputs;
  if (builder.receives(self)) outputs.push_back(builder.at(plan::output(), own.offset));
  builder.forEachPeer([&](int peer) {
    if (builder.receives(peer)) outputs.push_back({plan::Region::kPeerOutput, peer, own.offset});
  });
  const auto source = [&](int peer) {
    return Address{peer == self ? plan::Region::kInput : plan::Region::kPeerInput, peer,
                   own.offset};
  };
  const uint32_t streamed = outputs.size();
  builder.reduceAll(std::move(outputs), source, own.bytes, streamed);
  builder.barrier();
}

// Runs `body(offset, bytes)` on the whole part. A regular call is cut by the engines that need it.
void inTransfers(AlgorithmBuilder& builder, const Part& part,
                 std::invocable<Value, Value> auto body) {
  if (!builder.traits.irregular) return body(0, part.bytes);
  builder.loop(0, part.bytes, kLongestTransfer, [&](Value offset) {
    body(offset, builder.clip(part.bytes, offset, kLongestTransfer));
  });
}

// With a root, a rank waits only for those that it deals with: until they have read its input, or
// else to see that they have not withdrawn theirs. But all must hear of a pull that was refused.
void waitForPulls(AlgorithmBuilder& builder, plan::Region region) {
  if (builder.traits.root == Root::kNone || region == plan::Region::kPrivateInput)
    return builder.wait();
  const int self = builder.rank, root = builder.planKey.signature.root();
  std::vector<int> peers;
  builder.forEachPeer([&](int peer) {
    if (self == root || peer == root) peers.push_back(peer);
  });
  builder.wait(peers, builder.receives(peers.front()) && builder.sends(self) ? 0 : -1);
}

// Each rank reads its parts out of the peers' inputs, which lie in `region`.
void pullParts(AlgorithmBuilder& builder, Exchange& exchange, plan::Region region) {
  const int self = builder.rank;
  exchange.announceOffsets();
  exchange.announce();
  builder.barrier();
  exchange.agree();
  if (builder.traits.reduces) {
    const Part own = exchange.sentTo(self);
    const auto source = [&](int peer) {
      return peer == self ? own.start : Address{region, peer, own.start.offset};
    };
    builder.reduceAll({plan::output()}, source, own.bytes, 1);
    return builder.barrier();
  }

  builder.forEachPeer([&](int peer) {
    if (!builder.sends(peer) || !builder.receives(self)) return;
    const Address from{region, peer, exchange.offsetAt(peer)};
    const Part to = exchange.receivedFrom(peer);
    inTransfers(builder, to, [&](Value offset, Value bytes) {
      builder.copy(builder.at(to.start, offset), builder.at(from, offset), bytes,
                   builder.planKey.streamed);
    });
  });
  // The peers need not wait for the copy that involves none of them.
  builder.signal();
  const Part from = exchange.sentTo(self);
  const Part to = exchange.receivedFrom(self);
  inTransfers(builder, from,
              [&](Value offset, Value bytes) { builder.copyOwn(to, from, offset, bytes); });
  waitForPulls(builder, region);
}

void pull(AlgorithmBuilder& builder, plan::Region region) {
  builder.plan().staging.directoryBytes = Exchange::directoryBytes(builder);
  Exchange::forEach(builder, [&](Exchange& exchange) { pullParts(builder, exchange, region); });
}

}  // namespace

// The buffers lie in windows, which every rank has mapped.
void direct(AlgorithmBuilder& builder) {
  builder.publishWindowOffsets();
  if (builder.traits.reduces && !builder.traits.splitInput) return reduceBlocks(builder);
  pull(builder, plan::Region::kPeerInput);
}

// The buffers lie anywhere, and the operating system copies between address spaces.
void singleCopy(AlgorithmBuilder& builder) {
  builder.publishWindowOffsets();
  pull(builder, plan::Region::kPrivateInput);
}

}  // namespace hcomm::ops
