#include "ops/collectives/exchange.h"

#include <cstddef>

namespace hcomm::ops {
namespace {

// A directory is the longest part's length, then the length and offset of each receiver's part.
constexpr uint64_t entryOf(int receiver) { return kWord + receiver * 2 * kWord; }

}  // namespace

uint64_t Exchange::directoryBytes(const AlgorithmBuilder& builder) {
  const bool staged = builder.traits.irregular && !builder.tuning.countsFitHeader();
  return staged ? roundUp(entryOf(builder.ranks), kCacheLine) : 0;
}

// In a header it has one entry, and comes last, after the window offsets or a tiny part.
Address Exchange::addressOf(Word word, int owner, int receiver) const {
  const auto index = static_cast<uint64_t>(word);
  if (builder_.tuning.countsFitHeader()) {
    return {plan::Region::kPayload, owner, table::kMostTinyBytes - index * kWord};
  }
  return {plan::Region::kStage, owner,
          word == Word::kLongest ? 0 : entryOf(receiver) + index * kWord};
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
  if (builder_.traits.irregular)
    return builder_.load(addressOf(Word::kOffset, peer, builder_.rank));
  return sentTo(builder_.rank).start.offset;
}

void Exchange::announceOffsets() {
  if (!builder_.traits.irregular) return;
  builder_.forEachPeer([&](int peer) {
    builder_.store(addressOf(Word::kOffset, builder_.rank, peer),
                   fromRow(peer, offsetof(table::Row, sendOffset)));
  });
}

void Exchange::announceCount(int peer, Value bytes) {
  builder_.store(addressOf(Word::kBytes, builder_.rank, peer), bytes);
}

void Exchange::announce() {
  if (!builder_.traits.irregular) return;
  const int self = builder_.rank;
  builder_.scope(
      [&] { builder_.store(addressOf(Word::kLongest, self), fromTable(table::kLongest)); });
  builder_.forEachPeer(
      [&](int peer) { announceCount(peer, fromRow(peer, offsetof(table::Row, sendBytes))); });
  builder_.putToAll(plan::stageOf(self), entryOf(builder_.ranks));
}

void Exchange::checkCount(int peer, Value expected) {
  builder_.checkCount(peer, builder_.load(addressOf(Word::kBytes, peer, builder_.rank)), expected);
}

Value Exchange::agree() {
  if (!builder_.traits.irregular) return AlgorithmBuilder::kBytes;
  const Value longest = fromTable(table::kLongest);
  builder_.forEachPeer([&](int peer) {
    checkCount(peer, fromRow(peer, offsetof(table::Row, recvBytes)));
    builder_.update(longest, Alu::kMax, builder_.load(addressOf(Word::kLongest, peer)));
  });
  return longest;
}

}  // namespace hcomm::ops
