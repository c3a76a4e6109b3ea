// No result is checked here, because MPI's default error handler ends the job.
#include "mpi_calls.h"

#include <array>
#include <string_view>

namespace hcomm::bench {
namespace {

std::optional<MPI_Datatype> mpiType(const ElementType& type) {
  switch (type.id) {
    case hcommInt8: return MPI_INT8_T;
    case hcommUint8: return MPI_UINT8_T;
    case hcommInt16: return MPI_INT16_T;
    case hcommUint16: return MPI_UINT16_T;
    case hcommInt32: return MPI_INT32_T;
    case hcommUint32: return MPI_UINT32_T;
    case hcommInt64: return MPI_INT64_T;
    case hcommUint64: return MPI_UINT64_T;
    case hcommFloat32: return MPI_FLOAT;
    case hcommFloat64: return MPI_DOUBLE;
    default: return std::nullopt;
  }
}

std::optional<MPI_Op> mpiOperator(const Operator& op) {
  if (op.weighted) return std::nullopt;
  switch (op.id) {
    case hcommSum: return MPI_SUM;
    case hcommProd: return MPI_PROD;
    case hcommMax: return MPI_MAX;
    case hcommMin: return MPI_MIN;
    case hcommBitAnd: return MPI_BAND;
    case hcommBitOr: return MPI_BOR;
    case hcommBitXor: return MPI_BXOR;
    default: return std::nullopt;
  }
}

void alltoallv(Buffers buffers, const MpiArguments& a) {
  MPI_Alltoallv(buffers.input, a.sendCounts.data(), a.sendOffsets.data(), a.type, buffers.output,
                a.receiveCounts.data(), a.receiveOffsets.data(), a.type, MPI_COMM_WORLD);
}

void sendAndReceive(const Call& c, const MpiArguments& a) {
  if (c.sendOrder == SendOrder::kConcurrent) {
    MPI_Sendrecv(c.input, a.count, a.type, c.sendTo, 0, c.output, a.count, a.type, c.receiveFrom, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return;
  }
  if (c.sendOrder == SendOrder::kSendFirst)
    MPI_Send(c.input, a.count, a.type, c.sendTo, 0, MPI_COMM_WORLD);
  MPI_Recv(c.output, a.count, a.type, c.receiveFrom, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (c.sendOrder == SendOrder::kReceiveFirst)
    MPI_Send(c.input, a.count, a.type, c.sendTo, 0, MPI_COMM_WORLD);
}

struct NamedCall {
  std::string_view collective;
  decltype(MpiEquivalent::call) call;
};

// putsignal is missing because MPI has no put that also signals.
constexpr std::array kCalls = std::to_array<NamedCall>({
    {"allreduce",
     [](const Call& c, const MpiArguments& a) {
       MPI_Allreduce(c.input, c.output, a.count, a.type, a.op, MPI_COMM_WORLD);
     }},
    {"allgather",
     [](const Call& c, const MpiArguments& a) {
       MPI_Allgather(c.input, a.count, a.type, c.output, a.count, a.type, MPI_COMM_WORLD);
     }},
    {"reducescatter",
     [](const Call& c, const MpiArguments& a) {
       MPI_Reduce_scatter_block(c.input, c.output, a.count, a.type, a.op, MPI_COMM_WORLD);
     }},
    {"alltoall",
     [](const Call& c, const MpiArguments& a) {
       MPI_Alltoall(c.input, a.count, a.type, c.output, a.count, a.type, MPI_COMM_WORLD);
     }},
    {"broadcast",
     [](const Call& c, const MpiArguments& a) {
       MPI_Bcast(c.broadcastBuffer(), a.count, a.type, kRoot, MPI_COMM_WORLD);
     }},
    {"reduce",
     [](const Call& c, const MpiArguments& a) {
       MPI_Reduce(c.input, c.output, a.count, a.type, a.op, kRoot, MPI_COMM_WORLD);
     }},
    {"gather",
     [](const Call& c, const MpiArguments& a) {
       MPI_Gather(c.input, a.count, a.type, c.output, a.count, a.type, kRoot, MPI_COMM_WORLD);
     }},
    {"scatter",
     [](const Call& c, const MpiArguments& a) {
       MPI_Scatter(c.input, a.count, a.type, c.output, a.count, a.type, kRoot, MPI_COMM_WORLD);
     }},
    {"allgatherv",
     [](const Call& c, const MpiArguments& a) {
       MPI_Allgatherv(c.input, static_cast<int>(c.inputCount), a.type, c.output,
                      a.receiveCounts.data(), a.receiveOffsets.data(), a.type, MPI_COMM_WORLD);
     }},
    {"reducescatterv",
     [](const Call& c, const MpiArguments& a) {
       MPI_Reduce_scatter(c.input, c.output, a.sendCounts.data(), a.type, a.op, MPI_COMM_WORLD);
     }},
    {"alltoallv", [](const Call& c, const MpiArguments& a) { alltoallv(c, a); }},
    {"batchalltoallv",
     [](const Call& c, const MpiArguments& a) {
       for (size_t i = 0; i < kExchangesInBatch; ++i) alltoallv(c.buffersOfExchange(i), a);
     }},
    {"barrier", [](const Call& /*c*/, const MpiArguments& /*a*/) { MPI_Barrier(MPI_COMM_WORLD); }},
    {"pingpong", sendAndReceive},
    {"ring", sendAndReceive},
});

std::vector<int> narrowed(const std::vector<size_t>& values) {
  return {values.begin(), values.end()};
}

}  // namespace

void MpiArguments::resize(const Shape& shape) {
  count = static_cast<int>(shape.count);
  sendCounts = narrowed(shape.sent.counts);
  sendOffsets = narrowed(shape.sent.offsets);
  receiveCounts = narrowed(shape.received.counts);
  receiveOffsets = narrowed(shape.received.offsets);
}

std::optional<MpiEquivalent> mpiEquivalentOf(const Workload& workload) {
  const auto type = mpiType(workload.type);
  const auto op = mpiOperator(workload.op);
  if (!type || !op) return std::nullopt;
  for (const auto& [collective, call] : kCalls) {
    if (collective == workload.collective.name) return MpiEquivalent{call, {*type, *op}};
  }
  return std::nullopt;
}

}  // namespace hcomm::bench
