// The collectives that reduce.
#include <algorithm>

#include "collectives.h"
#include "predefined.h"
#include "twins.h"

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

}  // namespace

Outcome allreduce(const void* send, Buffer recv, MPI_Op op, MPI_Comm comm) {
  const std::optional<Reduction> how = reductionOf(recv.type, op);
  if (!how || recv.count <= 0) return kLeftToMpi;
  const Elements output(recv), input = inputOf(send, output, recv.count);
  Twin* const twin = twinOf(comm);
  if (twin == nullptr || !input.isValid() || !output.isValid()) return kLeftToMpi;
  return twin->run([&](Staging& staging, hcommComm_t handle) {
    return hcommAllReduce(operandOf(input, *how, staging), staging.output(output),
                          recv.count * how->lanes, how->type, how->op, handle, nullptr);
  });
}

Outcome reduce(const void* send, Buffer recv, MPI_Op op, int root, MPI_Comm comm) {
  const std::optional<Reduction> how = reductionOf(recv.type, op);
  if (!how || recv.count <= 0) return kLeftToMpi;
  const Elements output(recv), input = inputOf(send, output, recv.count);
  Twin* const twin = input.bytes() > kMostEagerBytes ? twinOf(comm) : nullptr;
  if (twin == nullptr || root < 0 || root >= twin->ranks() || !input.isValid()) return kLeftToMpi;
  const bool atRoot = twin->rank() == root;
  if (atRoot ? !output.isValid() : send == MPI_IN_PLACE) return kLeftToMpi;
  return twin->run([&](Staging& staging, hcommComm_t handle) {
    return hcommReduce(operandOf(input, *how, staging), atRoot ? staging.output(output) : nullptr,
                       recv.count * how->lanes, how->type, how->op, root, handle, nullptr);
  });
}

Outcome reduceScatterBlock(const void* send, Buffer recv, MPI_Op op, MPI_Comm comm) {
  const std::optional<Reduction> how = reductionOf(recv.type, op);
  Twin* const twin = how && recv.count > 0 ? twinOf(comm) : nullptr;
  if (twin == nullptr) return kLeftToMpi;
  const Elements output(recv), input = inputOf(send, output, recv.count * twin->ranks());
  if (!input.isValid() || !output.isValid()) return kLeftToMpi;
  return twin->run([&](Staging& staging, hcommComm_t handle) {
    return hcommReduceScatter(operandOf(input, *how, staging),
                              blockFor(output, send == MPI_IN_PLACE && twin->rank() != 0, staging),
                              recv.count * how->lanes, how->type, how->op, handle, nullptr);
  });
}

Outcome reduceScatter(const void* send, void* recv, Integers counts, MPI_Datatype type, MPI_Op op,
                      MPI_Comm comm) {
  const std::optional<Reduction> how = reductionOf(type, op);
  Twin* const twin = how && !counts.isNull() ? twinOf(comm) : nullptr;
  if (twin == nullptr) return kLeftToMpi;
  int64_t total = 0;
  for (int peer = 0; peer < twin->ranks(); ++peer) {
    if (counts[peer] < 0) return kLeftToMpi;
    total += counts[peer];
  }
  const Elements output({recv, counts[twin->rank()], type}), input = inputOf(send, output, total);
  if (total == 0 || !input.isValid() || !output.isValid()) return kLeftToMpi;
  return twin->run([&](Staging& staging, hcommComm_t handle) {
    const Listing& blocks = staging.consecutive(counts, how->lanes);
    return hcommReduceScatterv(operandOf(input, *how, staging), blocks.counts.data(),
                               blocks.displacements.data(),
                               blockFor(output, send == MPI_IN_PLACE && twin->rank() != 0, staging),
                               output.count * how->lanes, how->type, how->op, handle, nullptr);
  });
}

}  // namespace hcomm::mpi
