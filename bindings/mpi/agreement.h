// How the ranks of a communicator find out, in one Allreduce, what all of them have in common.
#pragma once

#include <cstdint>
#include <optional>

#include "arguments.h"

namespace hcomm::mpi {

// A hash that is equal for ranks with the same kernel, network namespace and user. Only such ranks
// can reach each other's bootstrap sockets.
std::optional<uint64_t> hostKey();

// Collective. Leaves only the bits of `value` that are set on every rank.
template <class Value>
bool intersect(Value& value, MPI_Comm comm) {
  return PMPI_Allreduce(MPI_IN_PLACE, &value, sizeof value, MPI_BYTE, MPI_BAND, comm) ==
         MPI_SUCCESS;
}

// Collective. Returns rank 0's `value` if every rank gives a `key` and all the keys are equal.
template <class Value>
std::optional<Value> broadcastIfKeysMatch(MPI_Comm comm, int rank, std::optional<uint64_t> key,
                                          const Value& value) {
  // A bit in which two keys differ ends up clear in both `key` and its complement.
  struct {
    uint64_t key, complement;
    Value value;
  } message{key.value_or(0), key ? ~*key : 0, value};
  if (rank != 0) std::memset(&message.value, 0xff, sizeof value);
  if (!intersect(message, comm) || message.key != ~message.complement) return std::nullopt;
  return message.value;
}

}  // namespace hcomm::mpi
