// The backend that runs collectives through MPI. It checks no return code, because MPI's default
// error handler ends the job.
#include <mpi.h>

#include <array>
#include <climits>
#include <optional>
#include <string_view>
#include <vector>

#include "mpi_session.h"

namespace hcomm::bench {
namespace {

// A call's arguments in MPI's types, converted beforehand so that the conversion is not timed.
struct MpiArguments {
  MPI_Datatype type;
  MPI_Op op;
  int count = 0;
  std::vector<int> sendCounts, sendOffsets, receiveCounts, receiveOffsets;
};

using MpiCall = void (*)(const Call& call, const MpiArguments& arguments);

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
  MpiCall call;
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
       MPI_Bcast(c.broadcastBuffer(), a.count, a.type, c.root, MPI_COMM_WORLD);
     }},
    {"reduce",
     [](const Call& c, const MpiArguments& a) {
       MPI_Reduce(c.input, c.output, a.count, a.type, a.op, c.root, MPI_COMM_WORLD);
     }},
    {"gather",
     [](const Call& c, const MpiArguments& a) {
       MPI_Gather(c.input, a.count, a.type, c.output, a.count, a.type, c.root, MPI_COMM_WORLD);
     }},
    {"scatter",
     [](const Call& c, const MpiArguments& a) {
       MPI_Scatter(c.input, a.count, a.type, c.output, a.count, a.type, c.root, MPI_COMM_WORLD);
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

// MPI may reduce in any order, and may saturate a narrow integer where hcomm wraps.
bool hasOneRightAnswer(const Workload& workload, int nranks) {
  const bool arithmetic = workload.op.id == hcommSum || workload.op.id == hcommProd;
  if (workload.collective.payload != Payload::kReduced || !arithmetic) return true;
  return workload.type.kind == NumberKind::kFloat ? nranks <= 2 : workload.type.bytes >= 4;
}

class MpiBackend final : public Backend {
 public:
  MpiBackend(MpiCall function, MPI_Datatype type, MPI_Op op, bool exact)
      : function_(function), type_(type), op_(op), exact_(exact) {}

  BackendId id() const override { return {kMpi}; }
  bool isExact() const override { return exact_; }

  void prepare(const CallSequence& sequence, int times) override {
    sequence_ = &sequence;
    times_ = times;
    arguments_.clear();
    for (const Call& call : sequence.calls()) {
      arguments_.push_back({type_, op_, static_cast<int>(call.count), narrowed(call.sent.counts),
                            narrowed(call.sent.offsets), narrowed(call.received.counts),
                            narrowed(call.received.offsets)});
    }
  }

  void run() override {
    const MpiArguments& arguments = arguments_[sequence_->position()];
    for (int i = 0; i < times_; ++i) function_(sequence_->current(), arguments);
  }

  // A send can return with its data still queued, and MPI moves that only during its own calls.
  void drain() override { MPI_Barrier(MPI_COMM_WORLD); }

 private:
  MpiCall function_;
  MPI_Datatype type_;
  MPI_Op op_;
  bool exact_;
  const CallSequence* sequence_ = nullptr;
  std::vector<MpiArguments> arguments_;  // For each call of the sequence.
  int times_ = 0;
};

}  // namespace

std::unique_ptr<Backend> makeMpiBackend(const Workload& workload, size_t longest, int nranks) {
  const auto type = mpiType(workload.type);
  const auto op = mpiOperator(workload.op);
  if (!type || !op || workload.inPlace || longest > INT_MAX) return nullptr;
  for (const auto& [collective, call] : kCalls) {
    if (collective != workload.collective.name) continue;
    return std::make_unique<MpiBackend>(call, *type, *op, hasOneRightAnswer(workload, nranks));
  }
  return nullptr;
}

}  // namespace hcomm::bench
