// The collectives that only move bytes, and the barrier.
#include <algorithm>

#include "collectives.h"
#include "comm_registry.h"

namespace hcomm::mpi {
namespace {

// Whether an Allgather or Alltoall has blocks to move, of one size on both sides.
bool hasEqualBlocks(const Elements& sent, const Elements& received) {
  return sent.isValid() && received.isValid() && received.bytes() != 0 &&
         sent.bytes() == received.bytes();
}

}  // namespace

Outcome allgather(Buffer send, Buffer recv, MPI_Comm comm) {
  const bool inPlace = send.start == MPI_IN_PLACE;
  const Elements first(recv);
  ShadowComm* const shadow = first.bytes() != 0 ? shadowOf(comm) : nullptr;
  if (shadow == nullptr) return kLeftToMpi;
  const Elements input =
      inPlace ? first.slice(shadow->rank() * recv.count, recv.count) : Elements(send);
  if (!hasEqualBlocks(input, first)) return kLeftToMpi;
  const Elements output = first.slice(0, recv.count * shadow->ranks());
  return shadow->run([&](Staging& staging, hcommComm_t handle) {
    return hcommAllGather(staging.input(input), staging.output(output), first.bytes(), hcommUint8,
                          handle, nullptr);
  });
}

Outcome alltoall(Buffer send, Buffer recv, MPI_Comm comm) {
  const Elements received(recv);
  ShadowComm* const shadow = received.bytes() != 0 ? shadowOf(comm) : nullptr;
  if (shadow == nullptr) return kLeftToMpi;
  const Elements sent = send.start == MPI_IN_PLACE ? received : Elements(send);
  if (!hasEqualBlocks(sent, received)) return kLeftToMpi;
  const Elements input = sent.slice(0, sent.count * shadow->ranks());
  const Elements output = received.slice(0, received.count * shadow->ranks());
  return shadow->run([&](Staging& staging, hcommComm_t handle) {
    return hcommAlltoAll(staging.input(input), staging.output(output), received.bytes(), hcommUint8,
                         handle, nullptr);
  });
}

// No rank knows the others' counts, so size can play no part in the choice. A rank that has
// nothing to receive from some peer needn't wait for it in MPI.
Outcome alltoallv(const Buffers& send, const Buffers& recv, MPI_Comm comm) {
  CommState* const state = existingStateOf(comm);
  if (state == nullptr) return kLeftToMpi;
  const int ranks = state->ranks();
  const Blocks output(recv), input = send.start == MPI_IN_PLACE ? output : Blocks(send);
  if (!input.isValid(ranks) || !output.isValid(ranks)) return kLeftToMpi;
  ShadowComm* const shadow =
      state->shadowIfAllArrive(std::max(input.bytes(ranks), output.bytes(ranks)));
  if (shadow == nullptr) return kLeftToMpi;
  return shadow->run([&](Staging& staging, hcommComm_t handle) {
    const Listing& from = staging.inputs(input);
    const Listing& to = staging.outputs(output);
    return hcommAlltoAllv(from.start, from.counts.data(), from.displacements.data(), to.start,
                          to.counts.data(), to.displacements.data(), hcommUint8, handle, nullptr);
  });
}

Outcome bcast(Buffer buffer, int root, MPI_Comm comm) {
  const Elements all(buffer);
  CommState* const state =
      buffer.count > 0 && all.bytes() > kMostEagerBytes ? existingStateOf(comm) : nullptr;
  if (state == nullptr || root < 0 || root >= state->ranks() || !all.isValid()) return kLeftToMpi;
  ShadowComm* const shadow = state->shadowIfAllArrive(all.bytes());
  if (shadow == nullptr) return kLeftToMpi;
  return shadow->run([&](Staging& staging, hcommComm_t handle) {
    // In place, the root's buffer is only read.
    std::byte* const bytes =
        shadow->rank() == root ? const_cast<std::byte*>(staging.input(all)) : staging.output(all);
    return hcommBcast(bytes, all.bytes(), hcommUint8, root, handle, nullptr);
  });
}

Outcome barrier(MPI_Comm comm) {
  ShadowComm* const shadow = shadowOf(comm);
  if (shadow == nullptr) return kLeftToMpi;
  return shadow->run([](Staging&, hcommComm_t handle) { return hcommBarrier(handle, nullptr); });
}

}  // namespace hcomm::mpi
