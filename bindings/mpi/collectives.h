// Takes a collective, or leaves it to MPI.
//
// Every rank must choose alike, so the choice rests only on what MPI makes the same on all of them:
// the communicator, a reduction's type and operator, and the number of bytes in a type signature.
// A rank whose arguments are invalid leaves its call for MPI to refuse. It has told its peers
// nothing, and so may try again. Where MPI may let a rank leave early, the ranks also agree on
// whether all of them have come: see arrivals.h.
#pragma once

#include "arguments.h"

namespace hcomm::mpi {

// A reduction's `send` has the count and type of its `recv`.
Outcome allreduce(const void* send, Buffer recv, MPI_Op op, MPI_Comm comm);
Outcome reduce(const void* send, Buffer recv, MPI_Op op, int root, MPI_Comm comm);
Outcome reduceScatterBlock(const void* send, Buffer recv, MPI_Op op, MPI_Comm comm);
Outcome reduceScatter(const void* send, void* recv, Integers counts, MPI_Datatype type, MPI_Op op,
                      MPI_Comm comm);

Outcome allgather(Buffer send, Buffer recv, MPI_Comm comm);
Outcome alltoall(Buffer send, Buffer recv, MPI_Comm comm);
Outcome alltoallv(const Buffers& send, const Buffers& recv, MPI_Comm comm);
Outcome bcast(Buffer buffer, int root, MPI_Comm comm);
Outcome barrier(MPI_Comm comm);

// Up to this size, MPI's Bcast and Reduce let a sender leave at once. hcomm would keep it waiting
// to compare the ranks' calls, which costs more than it saves.
inline constexpr size_t kMostEagerBytes = 256;

}  // namespace hcomm::mpi
