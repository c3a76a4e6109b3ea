#include "shapes.h"

#include <algorithm>

namespace hcomm::bench {
namespace {

// A total made of one block per rank, rounded down, but never to nothing.
Shape blocked(size_t wantedTotal, Seat seat) {
  const size_t block = std::max<size_t>(wantedTotal / seat.nranks, 1);
  const size_t total = block * seat.nranks;
  return {.count = block, .total = total, .inputCount = total, .outputCount = total};
}

// The whole output is the whole input of `source`.
Shape whole(size_t total, int source) {
  return {total, total, total, total, {{0, total, source, 0}}};
}

// The output holds `count` elements from each rank in turn.
void expectFromEach(Shape& shape, Seat seat, size_t count, size_t inputOffset) {
  for (int peer = 0; peer < seat.nranks; ++peer) {
    shape.expected.push_back({peer * count, count, peer, inputOffset});
  }
}

Shape withoutOutput(Shape shape) {
  shape.outputCount = 0;
  shape.expected.clear();
  return shape;
}

template <class CountFor>
Blocks packed(int nranks, CountFor countFor) {
  Blocks blocks;
  size_t offset = 0;
  for (int peer = 0; peer < nranks; ++peer) {
    blocks.offsets.push_back(offset);
    blocks.counts.push_back(countFor(peer));
    offset += blocks.counts.back();
  }
  return blocks;
}

// Each odd rank takes half of the block of the even rank before it. The load is uneven, as with
// popular experts, and the total is still that of the regular collective.
Blocks uneven(size_t mean, int nranks) {
  return packed(nranks, [&](int peer) {
    if (peer % 2 == 1) return mean + mean / 2;
    return peer + 1 < nranks ? mean - mean / 2 : mean;
  });
}

}  // namespace

Shape allReduceShape(size_t wantedTotal, Seat /*seat*/) {
  return whole(wantedTotal, Segment::kReduced);
}

Shape allGatherShape(size_t wantedTotal, Seat seat) {
  Shape shape = blocked(wantedTotal, seat);
  shape.inputCount = shape.count;
  expectFromEach(shape, seat, shape.count, 0);
  return shape;
}

Shape reduceScatterShape(size_t wantedTotal, Seat seat) {
  Shape shape = blocked(wantedTotal, seat);
  shape.outputCount = shape.count;
  shape.expected = {{0, shape.count, Segment::kReduced, seat.rank * shape.count}};
  return shape;
}

Shape alltoAllShape(size_t wantedTotal, Seat seat) {
  Shape shape = blocked(wantedTotal, seat);
  expectFromEach(shape, seat, shape.count, seat.rank * shape.count);
  return shape;
}

// In place at the root, which is the only form that MPI has.
Shape broadcastShape(size_t wantedTotal, Seat seat) {
  Shape shape = whole(wantedTotal, kRoot);
  if (seat.rank == kRoot) return withoutOutput(shape);
  shape.inputCount = 0;
  return shape;
}

Shape reduceShape(size_t wantedTotal, Seat seat) {
  const Shape shape = allReduceShape(wantedTotal, seat);
  return seat.rank == kRoot ? shape : withoutOutput(shape);
}

Shape gatherShape(size_t wantedTotal, Seat seat) {
  const Shape shape = allGatherShape(wantedTotal, seat);
  return seat.rank == kRoot ? shape : withoutOutput(shape);
}

Shape scatterShape(size_t wantedTotal, Seat seat) {
  Shape shape = blocked(wantedTotal, seat);
  if (seat.rank != kRoot) shape.inputCount = 0;
  shape.outputCount = shape.count;
  shape.expected = {{0, shape.count, kRoot, seat.rank * shape.count}};
  return shape;
}

Shape allGathervShape(size_t wantedTotal, Seat seat) {
  Shape shape = blocked(wantedTotal, seat);
  shape.received = uneven(shape.count, seat.nranks);
  shape.inputCount = shape.received.counts[seat.rank];
  for (int peer = 0; peer < seat.nranks; ++peer) {
    shape.expected.push_back({shape.received.offsets[peer], shape.received.counts[peer], peer, 0});
  }
  return shape;
}

Shape reduceScattervShape(size_t wantedTotal, Seat seat) {
  Shape shape = blocked(wantedTotal, seat);
  shape.sent = uneven(shape.count, seat.nranks);
  shape.outputCount = shape.sent.counts[seat.rank];
  shape.expected = {{0, shape.outputCount, Segment::kReduced, shape.sent.offsets[seat.rank]}};
  return shape;
}

Shape alltoAllvShape(size_t wantedTotal, Seat seat) {
  Shape shape = blocked(wantedTotal, seat);
  shape.sent = uneven(shape.count, seat.nranks);
  const size_t mine = shape.sent.counts[seat.rank];
  shape.received = packed(seat.nranks, [&](int /*peer*/) { return mine; });
  shape.outputCount = mine * seat.nranks;
  expectFromEach(shape, seat, mine, shape.sent.offsets[seat.rank]);
  return shape;
}

// Equal exchanges, one after another in both buffers. The blocks are those of one exchange.
Shape batchAlltoAllvShape(size_t wantedTotal, Seat seat) {
  const Shape one = alltoAllvShape(wantedTotal / kExchangesInBatch, seat);
  Shape batch{.count = one.count, .sent = one.sent, .received = one.received};
  for (size_t i = 0; i < kExchangesInBatch; ++i) {
    for (Segment segment : one.expected) {
      segment.inputOffset += batch.inputCount;
      segment.outputOffset += batch.outputCount;
      batch.expected.push_back(segment);
    }
    batch.total += one.total;
    batch.inputCount += one.inputCount;
    batch.outputCount += one.outputCount;
  }
  return batch;
}

// An even rank serves, and the next rank answers. One that is left over is its own partner.
Shape roundTripShape(size_t wantedTotal, Seat seat) {
  const int partner = std::min(seat.rank ^ 1, seat.nranks - 1);
  Shape shape = whole(wantedTotal, partner);
  shape.sendTo = shape.receiveFrom = partner;
  if (partner != seat.rank) shape.turn = seat.rank < partner ? Turn::kFirst : Turn::kSecond;
  return shape;
}

Shape ringShape(size_t wantedTotal, Seat seat) {
  const int previous = (seat.rank + seat.nranks - 1) % seat.nranks;
  Shape shape = whole(wantedTotal, previous);
  shape.sendTo = (seat.rank + 1) % seat.nranks;
  shape.receiveFrom = previous;
  return shape;
}

Shape emptyShape(size_t /*wantedTotal*/, Seat /*seat*/) { return {}; }

}  // namespace hcomm::bench
