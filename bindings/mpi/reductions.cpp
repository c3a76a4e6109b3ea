// The collectives that reduce.
#include <algorithm>
#include <cfenv>
#include <limits>

#include "collectives.h"
#include "comm_registry.h"
#include "predefined.h"

namespace hcomm::mpi {
namespace {

template <class Integer>
void makeTruthValues(std::byte* bytes, int64_t count) {
  auto* const values = reinterpret_cast<Integer*>(bytes);
  std::transform(values, values + count, values, [](Integer value) { return value != 0; });
}

const std::byte* operandOf(const Elements& input, const Reduction& reduction, Staging& staging) {
  if (!reduction.logical) return staging.input(input);
  std::byte* const copy = staging.copyOf(input);
  switch (input.layout.size) {
    case 1: makeTruthValues<uint8_t>(copy, input.count); break;
    case 2: makeTruthValues<uint16_t>(copy, input.count); break;
    case 4: makeTruthValues<uint32_t>(copy, input.count); break;
    default: makeTruthValues<uint64_t>(copy, input.count);
  }
  return copy;
}

Elements inputOf(const void* send, const Elements& output, int64_t count) {
  return send == MPI_IN_PLACE ? output.slice(0, count) : Elements(send, count, output.layout);
}

// In place, MPI wants a rank's block at the start of the buffer, over input that hcomm still needs.
std::byte* blockFor(const Elements& output, bool overOthersInput, Staging& staging) {
  return overOthersInput ? staging.standInFor(output) : staging.output(output);
}

// Timing decides who runs a Reduce, and must not change its result. MPI folds floats in an order of
// its own, and treats NaN otherwise in Min and Max. Open MPI's vector code saturates narrow sums,
// and MPICH 4.0 compares unsigned numbers as signed.
bool matchesMpi(const Reduction& reduction, int ranks) {
  const bool compares = reduction.op == hcommMin || reduction.op == hcommMax;
  switch (reduction.type) {
    case hcommFloat32:
    case hcommFloat64: return ranks == 2 && !compares;
    case hcommInt8:
    case hcommInt16: return reduction.op != hcommSum;
    case hcommUint8:
    case hcommUint16: return reduction.op != hcommSum && !compares;
    case hcommUint32:
    case hcommUint64: return !compares;
    default: return true;
  }
}

bool isFloat(const Reduction& reduction) {
  return reduction.type == hcommFloat32 || reduction.type == hcommFloat64;
}

// MPI's operators obey the thread's rounding and flush-to-zero modes, and hcomm's don't.
bool hasDefaultFloatMode() {
  const volatile float least = std::numeric_limits<float>::denorm_min();
  return std::fegetround() == FE_TONEAREST && least + least != 0;
}

// The elements in all of a Reduce_scatter's blocks. Nothing if one is invalid, or is empty, because
// MPI may let its owner leave before the others have come.
std::optional<int64_t> totalOfFilledBlocks(Integers counts, MPI_Comm comm) {
  if (counts.isNull() || comm == MPI_COMM_NULL) return std::nullopt;
  int ranks = 0;
  require(PMPI_Comm_size(comm, &ranks));
  int64_t total = 0;
  for (int peer = 0; peer < ranks; ++peer) {
    if (counts[peer] <= 0) return std::nullopt;
    total += counts[peer];
  }
  return total;
}

}  // namespace

Outcome allreduce(const void* send, Buffer recv, MPI_Op op, MPI_Comm comm) {
  const std::optional<Reduction> how = reductionOf(recv.type, op);
  if (!how || recv.count <= 0) return kLeftToMpi;
  const Elements output(recv), input = inputOf(send, output, recv.count);
  ShadowComm* const shadow = shadowOf(comm);
  if (shadow == nullptr || !input.isValid() || !output.isValid()) return kLeftToMpi;
  return shadow->run([&](Staging& staging, hcommComm_t handle) {
    return hcommAllReduce(operandOf(input, *how, staging), staging.output(output),
                          recv.count * how->lanes, how->type, how->op, handle, nullptr);
  });
}

Outcome reduce(const void* send, Buffer recv, MPI_Op op, int root, MPI_Comm comm) {
  const std::optional<Reduction> how = reductionOf(recv.type, op);
  if (!how || recv.count <= 0) return kLeftToMpi;
  const Elements output(recv), input = inputOf(send, output, recv.count);
  CommState* const state = input.bytes() > kMostEagerBytes ? existingStateOf(comm) : nullptr;
  if (state == nullptr || root < 0 || root >= state->ranks() || !input.isValid()) return kLeftToMpi;
  const bool atRoot = state->rank() == root;
  if (atRoot ? !output.isValid() : send == MPI_IN_PLACE) return kLeftToMpi;
  if (!matchesMpi(*how, state->ranks())) return kLeftToMpi;
  ShadowComm* const shadow =
      state->shadowIfAllArrive(input.bytes(), !isFloat(*how) || hasDefaultFloatMode());
  if (shadow == nullptr) return kLeftToMpi;
  return shadow->run([&](Staging& staging, hcommComm_t handle) {
    return hcommReduce(operandOf(input, *how, staging), atRoot ? staging.output(output) : nullptr,
                       recv.count * how->lanes, how->type, how->op, root, handle, nullptr);
  });
}

Outcome reduceScatterBlock(const void* send, Buffer recv, MPI_Op op, MPI_Comm comm) {
  const std::optional<Reduction> how = reductionOf(recv.type, op);
  ShadowComm* const shadow = how && recv.count > 0 ? shadowOf(comm) : nullptr;
  if (shadow == nullptr) return kLeftToMpi;
  const Elements output(recv), input = inputOf(send, output, recv.count * shadow->ranks());
  if (!input.isValid() || !output.isValid()) return kLeftToMpi;
  return shadow->run([&](Staging& staging, hcommComm_t handle) {
    return hcommReduceScatter(
        operandOf(input, *how, staging),
        blockFor(output, send == MPI_IN_PLACE && shadow->rank() != 0, staging),
        recv.count * how->lanes, how->type, how->op, handle, nullptr);
  });
}

Outcome reduceScatter(const void* send, void* recv, Integers counts, MPI_Datatype type, MPI_Op op,
                      MPI_Comm comm) {
  const std::optional<Reduction> how = reductionOf(type, op);
  if (!how) return kLeftToMpi;
  const std::optional<int64_t> total = totalOfFilledBlocks(counts, comm);
  if (!total) return kLeftToMpi;
  ShadowComm* const shadow = shadowOf(comm);
  if (shadow == nullptr) return kLeftToMpi;
  const Elements output({recv, counts[shadow->rank()], type}),
      input = inputOf(send, output, *total);
  if (!input.isValid() || !output.isValid()) return kLeftToMpi;
  return shadow->run([&](Staging& staging, hcommComm_t handle) {
    const Listing& blocks = staging.consecutive(counts, how->lanes);
    return hcommReduceScatterv(
        operandOf(input, *how, staging), blocks.counts.data(), blocks.displacements.data(),
        blockFor(output, send == MPI_IN_PLACE && shadow->rank() != 0, staging),
        output.count * how->lanes, how->type, how->op, handle, nullptr);
  });
}

}  // namespace hcomm::mpi
