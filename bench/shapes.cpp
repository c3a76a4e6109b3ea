#include "shapes.h"

#include <algorithm>

namespace hcomm::bench {
namespace {

// Divides the total into one block per rank, rounding down but to at least one element.
Shape equalBlocks(size_t wantedTotal, Role self) {
  const size_t block = std::max<size_t>(wantedTotal / self.nranks, 1);
  const size_t total = block * self.nranks;
  return {.count = block, .total = total, .inputCount = total, .outputCount = total};
}

// The whole output is the whole input of `source`.
Shape copyOf(size_t total, int source) {
  return {total, total, total, total, {{0, total, source, 0}}};
}

// The output holds `count` elements from each rank in turn.
void expectFromEach(Shape& shape, Role self, size_t count, size_t inputOffset) {
  for (int peer = 0; peer < self.nranks; ++peer) {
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

Shape allReduceShape(size_t wantedTotal, Role /*self*/) {
  return copyOf(wantedTotal, Segment::kReduced);
}

Shape allGatherShape(size_t wantedTotal, Role self) {
  Shape shape = equalBlocks(wantedTotal, self);
  shape.inputCount = shape.count;
  expectFromEach(shape, self, shape.count, 0);
  return shape;
}

Shape reduceScatterShape(size_t wantedTotal, Role self) {
  Shape shape = equalBlocks(wantedTotal, self);
  shape.outputCount = shape.count;
  shape.expected = {{0, shape.count, Segment::kReduced, self.rank * shape.count}};
  return shape;
}

Shape alltoAllShape(size_t wantedTotal, Role self) {
  Shape shape = equalBlocks(wantedTotal, self);
  expectFromEach(shape, self, shape.count, self.rank * shape.count);
  return shape;
}

// The broadcast is in place at the root, which is the only form that MPI has.
Shape broadcastShape(size_t wantedTotal, Role self) {
  Shape shape = copyOf(wantedTotal, self.root);
  if (self.rank == self.root) return withoutOutput(shape);
  shape.inputCount = 0;
  return shape;
}

Shape reduceShape(size_t wantedTotal, Role self) {
  const Shape shape = allReduceShape(wantedTotal, self);
  return self.rank == self.root ? shape : withoutOutput(shape);
}

Shape gatherShape(size_t wantedTotal, Role self) {
  const Shape shape = allGatherShape(wantedTotal, self);
  return self.rank == self.root ? shape : withoutOutput(shape);
}

Shape scatterShape(size_t wantedTotal, Role self) {
  Shape shape = equalBlocks(wantedTotal, self);
  if (self.rank != self.root) shape.inputCount = 0;
  shape.outputCount = shape.count;
  shape.expected = {{0, shape.count, self.root, self.rank * shape.count}};
  return shape;
}

Shape allGathervShape(size_t wantedTotal, Role self) {
  Shape shape = equalBlocks(wantedTotal, self);
  shape.received = uneven(shape.count, self.nranks);
  shape.inputCount = shape.received.counts[self.rank];
  for (int peer = 0; peer < self.nranks; ++peer) {
    shape.expected.push_back({shape.received.offsets[peer], shape.received.counts[peer], peer, 0});
  }
  return shape;
}

Shape reduceScattervShape(size_t wantedTotal, Role self) {
  Shape shape = equalBlocks(wantedTotal, self);
  shape.sent = uneven(shape.count, self.nranks);
  shape.outputCount = shape.sent.counts[self.rank];
  shape.expected = {{0, shape.outputCount, Segment::kReduced, shape.sent.offsets[self.rank]}};
  return shape;
}

Shape alltoAllvShape(size_t wantedTotal, Role self) {
  Shape shape = equalBlocks(wantedTotal, self);
  shape.sent = uneven(shape.count, self.nranks);
  const size_t mine = shape.sent.counts[self.rank];
  shape.received = packed(self.nranks, [&](int /*peer*/) { return mine; });
  shape.outputCount = mine * self.nranks;
  expectFromEach(shape, self, mine, shape.sent.offsets[self.rank]);
  return shape;
}

// The exchanges are equal, and consecutive in both buffers. `sent` and `received` describe one.
Shape batchAlltoAllvShape(size_t wantedTotal, Role self) {
  const Shape one = alltoAllvShape(wantedTotal / kExchangesInBatch, self);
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

// An even rank sends first, and the next rank replies. A last rank with no partner sends to itself.
Shape roundTripShape(size_t wantedTotal, Role self) {
  const int partner = std::min(self.rank ^ 1, self.nranks - 1);
  Shape shape = copyOf(wantedTotal, partner);
  shape.sendTo = shape.receiveFrom = partner;
  if (partner != self.rank)
    shape.sendOrder = self.rank < partner ? SendOrder::kSendFirst : SendOrder::kReceiveFirst;
  return shape;
}

Shape ringShape(size_t wantedTotal, Role self) {
  const int previous = (self.rank + self.nranks - 1) % self.nranks;
  Shape shape = copyOf(wantedTotal, previous);
  shape.sendTo = (self.rank + 1) % self.nranks;
  shape.receiveFrom = previous;
  return shape;
}

Shape emptyShape(size_t /*wantedTotal*/, Role /*self*/) { return {}; }

}  // namespace hcomm::bench
