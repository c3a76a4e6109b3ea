#include "runtime/irregular_call.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace hcomm::runtime {
namespace {

// Makes `buffer` start at `base` and reach at least to `end`. It never shrinks.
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
  writtenUpTo_ = 0;
  writesAscend_ = true;
  call_.tiny = !traitsOf(collective).batched;
}

[[gnu::always_inline]] inline TableWriter::Extent TableWriter::checkedBlock(const Blocks& blocks,
                                                                            int peer, DataType type,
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
  beginExchange(send.buffer, recv.buffer);
  for (int peer = 0; peer < self_.ranks; ++peer) {
    const Extent sent = checkedBlock(send, peer, type, false);
    addRow(peer, sent, checkedBlock(recv, peer, type, true));
  }
}

Call TableWriter::rewrite(const Call& call, const Rebinder& rebinder) {
  const Signature signature = call.signature;
  begin(signature.collective(), call.table[table::kFactor]);
  const bool batched = traitsOf(collective_).batched;
  // A batch's blocks move one by one, and any other call's move with their buffer.
  const Bytes input = batched ? Bytes() : rebinder(call.input, signature.type());
  const Bytes output = batched ? Bytes() : rebinder(call.output, signature.type());
  const auto extentOf = [&](Bytes buffer, uint64_t offset, uint64_t bytes, bool written) {
    const Bytes block{toPointer<const std::byte>(toWord(buffer.data()) + offset), bytes};
    const uint64_t start = toWord(batched ? rebinder(block).data() : block.data());
    return Extent{start, start + bytes, written};
  };
  auto rest = std::as_bytes(call.table).subspan(table::kFirstExchange);
  for (; !rest.empty(); rest = rest.subspan(table::exchangeBytes(self_.ranks))) {
    beginExchange(input.data(), output.data());
    for (int peer = 0; peer < self_.ranks; ++peer) {
      table::Row row{};
      std::memcpy(&row, &rest[table::rowOf(peer)], sizeof row);
      addRow(peer,
             extentOf(input, row.sendOffset, peer == self_.rank ? row.recvBytes : row.sendBytes,
                      false),
             extentOf(output, row.recvOffset, row.recvBytes, true));
    }
  }
  Call moved = finish(signature.type());
  moved.signature = signature;
  moved.lateScalar = call.lateScalar;
  return moved;
}

// A batch has many buffers, so its offsets are whole addresses.
void TableWriter::beginExchange(const void* send, const void* recv) {
  const bool batched = traitsOf(collective_).batched;
  sendBase_ = batched ? 0 : toWord(send);
  recvBase_ = batched ? 0 : toWord(recv);
  longestAt_ = table_.size();
  table_.resize(longestAt_ + table::exchangeBytes(self_.ranks) / kWord);
  ++exchanges_;
}

[[gnu::always_inline]] inline void TableWriter::addRow(int peer, Extent sent, Extent received) {
  const CollectiveTraits& traits = traitsOf(collective_);
  table::Row row{sent.start - sendBase_, sent.end - sent.start, received.start - recvBase_,
                 received.end - received.start};
  const bool own = peer == self_.rank;
  if (own && row.sendBytes != row.recvBytes) {
    fail(hcommInvalidArgument, "rank {} sends {} bytes to itself, but expects {}", peer,
         row.sendBytes, row.recvBytes);
  }
  extend(call_.input, sendBase_, sent.end);
  extend(call_.output, recvBase_, received.end);

  // A block may be received at the address of the block that is sent to the same peer.
  const bool allToAll = traits.splitInput && traits.splitOutput;
  const bool inPlace =
      (own || allToAll) && sent.start == received.start && row.sendBytes != 0 && row.recvBytes != 0;
  call_.inPlace |= inPlace;
  if (inPlace) received.end = std::max(received.end, sent.end);
  if ((own || traits.splitInput) && !inPlace) note(sent);
  if (own || traits.splitOutput) note(received);
  if (own && inPlace && !traits.reduces) row.sendBytes = 0;

  table_[longestAt_] = std::max(table_[longestAt_], row.sendBytes);
  call_.bytes = std::max({call_.bytes, row.sendBytes, row.recvBytes});
  // The own part is copied in one piece, and hardly bears on the choice, so that both ranks agree.
  call_.tiny &= std::max(row.sendBytes, row.recvBytes) <= (own ? kMiB : table::kMostTinyBytes);
  std::memcpy(&table_[longestAt_ + table::rowOf(peer) / kWord], &row, sizeof row);
}

[[gnu::always_inline]] inline void TableWriter::note(Extent extent) {
  if (extent.start == extent.end) return;
  extents_.push_back(extent);
  if (extent.written) writesAscend_ &= extent.start >= std::exchange(writtenUpTo_, extent.end);
}

// Blocks that are only read may overlap each other.
void TableWriter::requireNoOverlap() {
  if (writesAscend_ && !overlap(call_.input, call_.output)) return;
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

Call TableWriter::finish(DataType type) {
  requireNoOverlap();
  call_.signature = Signature(collective_, traitsOf(collective_).batched ? exchanges_ : 0, type,
                              ReduceOp::kSum, 0);
  call_.table = table_;
  return call_;
}

}  // namespace hcomm::runtime
