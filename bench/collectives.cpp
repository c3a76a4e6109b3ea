#include "collectives.h"

#include <array>
#include <hcomm/hcomm.hpp>

namespace hcomm::bench {
namespace {

double once(double /*nranks*/) { return 1; }
double thereAndBack(double /*nranks*/) { return 2; }
double onePass(double nranks) { return (nranks - 1) / nranks; }
double twoPasses(double nranks) { return 2 * onePass(nranks); }

hcommResult_t batchAlltoAllv(const Call& c, const Handles& h) {
  std::array<hcommExchange_t, kExchangesInBatch> exchanges;
  for (size_t i = 0; i < exchanges.size(); ++i) {
    const Buffers buffers = c.buffersOfExchange(i);
    exchanges[i] = {.size = sizeof(hcommExchange_t),
                    .send = buffers.input,
                    .sendcounts = c.sent.counts.data(),
                    .sdispls = c.sent.offsets.data(),
                    .recv = buffers.output,
                    .recvcounts = c.received.counts.data(),
                    .rdispls = c.received.offsets.data(),
                    .type = c.type.id};
  }
  return hcommBatchAlltoAllv(exchanges.data(), exchanges.size(), h.comm, h.stream);
}

hcommResult_t inOrder(const auto& first, const auto& second) {
  const hcommResult_t result = first();
  return result == hcommSuccess ? second() : result;
}

hcommResult_t sendAndReceive(const Call& c, const Handles& h) {
  const auto send = [&] {
    return hcommSend(c.input, c.count, c.type.id, c.sendTo, h.comm, h.stream);
  };
  const auto receive = [&] {
    return hcommRecv(c.output, c.count, c.type.id, c.receiveFrom, h.comm, h.stream);
  };
  if (c.sendOrder == SendOrder::kConcurrent) {
    const Group group;
    return inOrder(send, receive);
  }
  return c.sendOrder == SendOrder::kSendFirst ? inOrder(send, receive) : inOrder(receive, send);
}

hcommResult_t putAndWait(const Call& c, const Handles& h) {
  const auto put = [&] {
    return hcommPutSignal(c.input, c.count, c.type.id, c.sendTo, h.window, c.output - c.input, 0, 0,
                          0, h.comm, h.stream);
  };
  const auto wait = [&] {
    hcommWaitSignalDesc_t signal{.opCnt = 1, .peer = c.receiveFrom};
    return hcommWaitSignal(1, &signal, h.comm, h.stream);
  };
  return c.sendOrder == SendOrder::kReceiveFirst ? inOrder(wait, put) : inOrder(put, wait);
}

Buffers coinciding(std::byte* buffer, size_t /*ownBlock*/) { return {buffer, buffer}; }
Buffers inputInOutput(std::byte* buffer, size_t ownBlock) { return {buffer + ownBlock, buffer}; }
Buffers outputInInput(std::byte* buffer, size_t ownBlock) { return {buffer, buffer + ownBlock}; }

constexpr Collective kCollectives[] = {
    {"allreduce", Payload::kReduced, allReduceShape, twoPasses,
     [](const Call& c, const Handles& h) {
       return hcommAllReduce(c.input, c.output, c.count, c.type.id, h.op, h.comm, h.stream);
     },
     coinciding},
    {"allgather", Payload::kMoved, allGatherShape, onePass,
     [](const Call& c, const Handles& h) {
       return hcommAllGather(c.input, c.output, c.count, c.type.id, h.comm, h.stream);
     },
     inputInOutput},
    {"reducescatter", Payload::kReduced, reduceScatterShape, onePass,
     [](const Call& c, const Handles& h) {
       return hcommReduceScatter(c.input, c.output, c.count, c.type.id, h.op, h.comm, h.stream);
     },
     outputInInput},
    {"alltoall", Payload::kMoved, alltoAllShape, onePass,
     [](const Call& c, const Handles& h) {
       return hcommAlltoAll(c.input, c.output, c.count, c.type.id, h.comm, h.stream);
     },
     coinciding},
    {"broadcast", Payload::kMoved, broadcastShape, once,
     [](const Call& c, const Handles& h) {
       return hcommBcast(c.broadcastBuffer(), c.count, c.type.id, c.root, h.comm, h.stream);
     },
     /*inPlace=*/nullptr, /*rooted=*/true},
    {"reduce", Payload::kReduced, reduceShape, once,
     [](const Call& c, const Handles& h) {
       return hcommReduce(c.input, c.output, c.count, c.type.id, h.op, c.root, h.comm, h.stream);
     },
     /*inPlace=*/nullptr, /*rooted=*/true},
    {"gather", Payload::kMoved, gatherShape, onePass,
     [](const Call& c, const Handles& h) {
       return hcommGather(c.input, c.output, c.count, c.type.id, c.root, h.comm, h.stream);
     },
     /*inPlace=*/nullptr, /*rooted=*/true},
    {"scatter", Payload::kMoved, scatterShape, onePass,
     [](const Call& c, const Handles& h) {
       return hcommScatter(c.input, c.output, c.count, c.type.id, c.root, h.comm, h.stream);
     },
     /*inPlace=*/nullptr, /*rooted=*/true},
    {"allgatherv", Payload::kMoved, allGathervShape, onePass,
     [](const Call& c, const Handles& h) {
       return hcommAllGatherv(c.input, c.inputCount, c.output, c.received.counts.data(),
                              c.received.offsets.data(), c.type.id, h.comm, h.stream);
     }},
    {"reducescatterv", Payload::kReduced, reduceScattervShape, onePass,
     [](const Call& c, const Handles& h) {
       return hcommReduceScatterv(c.input, c.sent.counts.data(), c.sent.offsets.data(), c.output,
                                  c.outputCount, c.type.id, h.op, h.comm, h.stream);
     }},
    {"alltoallv", Payload::kMoved, alltoAllvShape, onePass,
     [](const Call& c, const Handles& h) {
       return hcommAlltoAllv(c.input, c.sent.counts.data(), c.sent.offsets.data(), c.output,
                             c.received.counts.data(), c.received.offsets.data(), c.type.id, h.comm,
                             h.stream);
     }},
    {"batchalltoallv", Payload::kMoved, batchAlltoAllvShape, onePass, batchAlltoAllv},
    {"barrier", Payload::kNone, emptyShape, onePass,
     [](const Call& /*c*/, const Handles& h) { return hcommBarrier(h.comm, h.stream); }},
    {"pingpong", Payload::kMoved, roundTripShape, thereAndBack, sendAndReceive},
    {"ring", Payload::kMoved, ringShape, once, sendAndReceive},
    {"putsignal", Payload::kMoved, roundTripShape, thereAndBack, putAndWait,
     /*inPlace=*/nullptr, /*rooted=*/false, /*needsWindow=*/true},
};

}  // namespace

std::span<const Collective> allCollectives() { return kCollectives; }

}  // namespace hcomm::bench
