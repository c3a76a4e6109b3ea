#include "ops/collectives/exchange.h"

#include <cstddef>

namespace hcomm::ops {
namespace {

// A directory is the longest part's length, then the length and offset of each receiver's part.
constexpr uint64_t entryOf(int receiver) { return kWord + receiver * 2 * kWord; }

Address longestOf(int owner) { return plan::stageOf(owner); }
Address bytesOf(int owner, int peer) { return {plan::Region::kStage, owner, entryOf(peer)}; }
Address offsetOf(int owner, int peer) {
  return {plan::Region::kStage, owner, entryOf(peer) + kWord};
}

}  // namespace

uint64_t Exchange::directoryBytes(const AlgorithmBuilder& builder) {
  return builder.traits.irregular ? roundUp(entryOf(builder.ranks), kCacheLine) : 0;
}

Part Exchange::sentTo(int peer) {
  if (builder_.traits.irregular) {
    return {builder_.at(plan::input(), fromRow(peer, offsetof(table::Row, sendOffset))),
            fromRow(peer, offsetof(table::Row, sendBytes))};
  }
  const int block = builder_.traits.splitInput ? peer : 0;
  return {builder_.at(plan::input(), builder_.mul(AlgorithmBuilder::kStride, block)),
          AlgorithmBuilder::kBytes};
}

Part Exchange::receivedFrom(int peer) {
  if (builder_.traits.irregular) {
    return {builder_.at(plan::output(), fromRow(peer, offsetof(table::Row, recvOffset))),
            fromRow(peer, offsetof(table::Row, recvBytes))};
  }
  const int block = builder_.traits.splitOutput ? peer : 0;
  return {builder_.at(plan::output(), builder_.mul(AlgorithmBuilder::kStride, block)),
          AlgorithmBuilder::kBytes};
}

Value Exchange::offsetAt(int peer) {
  if (builder_.traits.irregular) return builder_.load(offsetOf(peer, builder_.rank));
  return sentTo(builder_.rank).start.offset;
}

void Exchange::announce() {
  if (!builder_.traits.irregular) return;
  const int self = builder_.rank;
  builder_.scope([&] { builder_.store(longestOf(self), fromTable(table::kLongest)); });
  builder_.forEachPeer([&](int peer) {
    const Part part = sentTo(peer);
    builder_.store(bytesOf(self, peer), part.bytes);
    builder_.store(offsetOf(self, peer), part.start.offset);
  });
  builder_.putToAll(plan::stageOf(self), entryOf(builder_.ranks));
}

Value Exchange::agree() {
  if (!builder_.traits.irregular) return AlgorithmBuilder::kBytes;
  const Value longest = fromTable(table::kLongest);
  builder_.forEachPeer([&](int peer) {
    const Value sent = builder_.load(bytesOf(peer, builder_.rank));
    builder_.checkCount(peer, sent, fromRow(peer, offsetof(table::Row, recvBytes)));
    builder_.update(longest, Alu::kMax, builder_.load(longestOf(peer)));
  });
  return longest;
}

}  // namespace hcomm::ops
