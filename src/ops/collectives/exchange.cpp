#include "ops/collectives/exchange.h"

#include <cstddef>

namespace hcomm::ops {
namespace {

// A directory is the longest part's length, then the length and offset of each receiver's part.
constexpr uint64_t entryOf(int receiver) { return kWord + receiver * 2 * kWord; }

Address longestOf(int owner) { return plan::stageOf(owner); }
Address bytesOf(int owner, int receiver) {
  return {plan::Region::kStage, owner, entryOf(receiver)};
}
Address offsetOf(int owner, int receiver) {
  return {plan::Region::kStage, owner, entryOf(receiver) + kWord};
}

}  // namespace

uint64_t Exchange::directoryBytes(const Script& script) {
  return script.traffic.irregular ? roundUp(entryOf(script.ranks), kCacheLine) : 0;
}

Part Exchange::sentTo(int peer) {
  if (script_.traffic.irregular) {
    return {script_.at(plan::input(), fromRow(peer, offsetof(table::Row, sendOffset))),
            fromRow(peer, offsetof(table::Row, sendBytes))};
  }
  const int block = script_.traffic.splitInput ? peer : 0;
  return {script_.at(plan::input(), script_.mul(Script::kStride, block)), Script::kBytes};
}

Part Exchange::receivedFrom(int peer) {
  if (script_.traffic.irregular) {
    return {script_.at(plan::output(), fromRow(peer, offsetof(table::Row, recvOffset))),
            fromRow(peer, offsetof(table::Row, recvBytes))};
  }
  const int block = script_.traffic.splitOutput ? peer : 0;
  return {script_.at(plan::output(), script_.mul(Script::kStride, block)), Script::kBytes};
}

Value Exchange::offsetAt(int peer) {
  if (script_.traffic.irregular) return script_.load(offsetOf(peer, script_.rank));
  return sentTo(script_.rank).start.offset;
}

void Exchange::announce() {
  if (!script_.traffic.irregular) return;
  const int self = script_.rank;
  script_.scope([&] { script_.store(longestOf(self), fromTable(table::kLongest)); });
  script_.forEachPeer([&](int peer) {
    const Part part = sentTo(peer);
    script_.store(bytesOf(self, peer), part.bytes);
    script_.store(offsetOf(self, peer), part.start.offset);
  });
  script_.shipToAll(plan::stageOf(self), entryOf(script_.ranks));
}

Value Exchange::agree() {
  if (!script_.traffic.irregular) return Script::kBytes;
  const Value longest = fromTable(table::kLongest);
  script_.forEachPeer([&](int peer) {
    const Value sent = script_.load(bytesOf(peer, script_.rank));
    script_.expect(peer, sent, fromRow(peer, offsetof(table::Row, recvBytes)));
    script_.update(longest, Alu::kMax, script_.load(longestOf(peer)));
  });
  return longest;
}

Value Exchange::fromTable(uint64_t offset) { return script_.field(tableOffset_, offset); }

}  // namespace hcomm::ops
