#include "api/irregular_call.h"

#include <algorithm>

namespace hcomm::api {
namespace {

// From `base`, as far as `end` or as far as it reached already.
void extend(Bytes& buffer, uint64_t base, uint64_t end) {
  buffer = {toPointer<const std::byte>(base), std::max<uint64_t>(buffer.size(), end - base)};
}

}  // namespace

Blocks Blocks::listed(const void* buffer, const size_t* counts, const size_t* displacements) {
  if (counts == nullptr || displacements == nullptr) {
    fail(hcommInvalidArgument, "an array of {} is NULL",
         counts == nullptr ? "counts" : "displacements");
  }
  return {buffer, counts, displacements};
}

void TableWriter::begin(Collective collective, uint64_t factor) {
  collective_ = collective;
  call_ = {};
  exchanges_ = 0;
  table_.assign(1, factor);
  extents_.clear();
}

TableWriter::Extent TableWriter::checkedBlock(const Blocks& blocks, int peer, DataType type,
                                              bool written) const {
  const bool listed = blocks.counts != nullptr;
  const uint64_t count = checkedCount(listed ? blocks.counts[peer] : blocks.count, "a count");
  const uint64_t start = toWord(blocks.buffer);
  if (count == 0) return {start, start, written};  // Its displacement may be anything.
  const uint64_t skipped = listed ? checkedCount(blocks.displacements[peer], "a displacement") : 0;
  checkedBuffer(blocks.buffer, (skipped + count) * sizeOf(type), type, written ? "recv" : "send");
  return {start + skipped * sizeOf(type), start + (skipped + count) * sizeOf(type), written};
}

void TableWriter::add(const Blocks& send, const Blocks& recv, DataType type) {
  const Traffic& traffic = trafficOf(collective_);
  // A batch has many buffers, so its offsets are whole addresses.
  const uint64_t sendBase = traffic.batched ? 0 : toWord(send.buffer);
  const uint64_t recvBase = traffic.batched ? 0 : toWord(recv.buffer);
  const size_t longest = table_.size();
  table_.push_back(0);
  ++exchanges_;

  for (int peer = 0; peer < self_.ranks; ++peer) {
    const Extent sent = checkedBlock(send, peer, type, false);
    Extent received = checkedBlock(recv, peer, type, true);
    table::Row row{sent.start - sendBase, sent.end - sent.start, received.start - recvBase,
                   received.end - received.start};
    const bool own = peer == self_.rank;
    if (own && row.sendBytes != row.recvBytes) {
      fail(hcommInvalidArgument, "rank {} sends {} bytes to itself, but expects {}", peer,
           row.sendBytes, row.recvBytes);
    }
    extend(call_.input, sendBase, sent.end);
    extend(call_.output, recvBase, received.end);

    // A block may be received into the very place that was sent to the same peer.
    const bool pairwise = traffic.splitInput && traffic.splitOutput;
    const bool inPlace = (own || pairwise) && sent.start == received.start && row.sendBytes != 0 &&
                         row.recvBytes != 0;
    call_.inPlace |= inPlace;
    if (inPlace) received.end = std::max(received.end, sent.end);
    if ((own || traffic.splitInput) && !inPlace) note(sent);
    if (own || traffic.splitOutput) note(received);
    if (own && inPlace && !traffic.reduces) row.sendBytes = 0;

    table_[longest] = std::max(table_[longest], row.sendBytes);
    call_.bytes = std::max({call_.bytes, row.sendBytes, row.recvBytes});
    table_.insert(table_.end(), {row.sendOffset, row.sendBytes, row.recvOffset, row.recvBytes});
  }
}

void TableWriter::note(Extent extent) {
  if (extent.start != extent.end) extents_.push_back(extent);
}

// Blocks that are only read may overlap each other.
void TableWriter::requireNoOverlap() {
  std::ranges::sort(extents_, {}, &Extent::start);
  uint64_t usedUpTo = 0;
  uint64_t writtenUpTo = 0;
  for (const Extent& extent : extents_) {
    if (extent.start < (extent.written ? usedUpTo : writtenUpTo)) {
      fail(hcommInvalidArgument,
           "a block of recv overlaps another block at {}; in place, it must start where the block "
           "sent to the same rank does",
           toPointer<const void>(extent.start));
    }
    usedUpTo = std::max(usedUpTo, extent.end);
    if (extent.written) writtenUpTo = extent.end;
  }
}

Call TableWriter::finish(DataType type, ReduceOp op) {
  requireNoOverlap();
  call_.signature =
      Signature(collective_, trafficOf(collective_).batched ? exchanges_ : 0, type, op, 0);
  call_.table = table_;
  return call_;
}

}  // namespace hcomm::api
