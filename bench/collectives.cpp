#include "collectives.h"

#include <algorithm>
#include <array>

namespace hcomm::bench {
namespace {

// A total made of one block per rank, rounded down, but never to nothing.
Shape blocked(size_t wantedTotal, Seat seat) {
  const size_t block = std::max<size_t>(wantedTotal / seat.nranks, 1);
  const size_t total = block * seat.nranks;
  return {.count = block, .total = total, .inputCount = total, .outputCount = total};
}

// The output holds `count` elements from each rank in turn.
void expectFromEach(Shape& shape, Seat seat, size_t count, size_t inputOffset) {
  for (int peer = 0; peer < seat.nranks; ++peer) {
    shape.expected.push_back({peer * count, count, peer, inputOffset});
  }
}

Shape allReduceShape(size_t total, Seat /*seat*/) {
  return {total, total, total, total, {{0, total, Segment::kReduced, 0}}};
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

// Each odd rank takes half of what AlltoAll would send to the even rank before it. The load is
// uneven, as with popular experts, and the total traffic is still AlltoAll's.
Shape alltoAllvShape(size_t wantedTotal, Seat seat) {
  Shape shape = blocked(wantedTotal, seat);
  shape.sent = packed(seat.nranks, [&](int peer) {
    if (peer % 2 == 1) return shape.count + shape.count / 2;
    return peer + 1 < seat.nranks ? shape.count - shape.count / 2 : shape.count;
  });
  const size_t mine = shape.sent.counts[seat.rank];
  shape.received = packed(seat.nranks, [&](int /*peer*/) { return mine; });
  shape.outputCount = mine * seat.nranks;
  expectFromEach(shape, seat, mine, shape.sent.offsets[seat.rank]);
  return shape;
}

Shape emptyShape(size_t /*wantedTotal*/, Seat /*seat*/) { return {}; }

double onePass(double nranks) { return (nranks - 1) / nranks; }
double twoPasses(double nranks) { return 2 * onePass(nranks); }

constexpr std::array kCollectives = std::to_array<Collective>({
    {"allreduce", Payload::kReduced, allReduceShape, twoPasses,
     [](const Call& c, hcommComm_t comm, hcommStream_t stream) {
       return hcommAllReduce(c.input, c.output, c.count, c.type.id, c.op.id, comm, stream);
     }},
    {"allgather", Payload::kMoved, allGatherShape, onePass,
     [](const Call& c, hcommComm_t comm, hcommStream_t stream) {
       return hcommAllGather(c.input, c.output, c.count, c.type.id, comm, stream);
     }},
    {"reducescatter", Payload::kReduced, reduceScatterShape, onePass,
     [](const Call& c, hcommComm_t comm, hcommStream_t stream) {
       return hcommReduceScatter(c.input, c.output, c.count, c.type.id, c.op.id, comm, stream);
     }},
    {"alltoall", Payload::kMoved, alltoAllShape, onePass,
     [](const Call& c, hcommComm_t comm, hcommStream_t stream) {
       return hcommAlltoAll(c.input, c.output, c.count, c.type.id, comm, stream);
     }},
    {"alltoallv", Payload::kMoved, alltoAllvShape, onePass,
     [](const Call& c, hcommComm_t comm, hcommStream_t stream) {
       return hcommAlltoAllv(c.input, c.sent.counts.data(), c.sent.offsets.data(), c.output,
                             c.received.counts.data(), c.received.offsets.data(), c.type.id, comm,
                             stream);
     }},
    {"barrier", Payload::kNone, emptyShape, onePass,
     [](const Call& /*c*/, hcommComm_t comm, hcommStream_t stream) {
       return hcommBarrier(comm, stream);
     }},
});

}  // namespace

std::span<const Collective> allCollectives() { return kCollectives; }

}  // namespace hcomm::bench
