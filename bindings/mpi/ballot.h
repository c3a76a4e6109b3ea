// How the ranks of a communicator find out, in one Allreduce, what all of them have in common.
#pragma once

#include <cstdint>
#include <optional>

#include "arguments.h"

namespace hcomm::mpi {

// The same for ranks that have one kernel, network namespace and user, and so can meet in hcomm.
std::optional<uint64_t> whereabouts();

// Collective. Leaves only the bits that are set on every rank.
template <class Ballot>
bool intersect(Ballot& ballot, MPI_Comm comm) {
  return PMPI_Allreduce(MPI_IN_PLACE, &ballot, sizeof ballot, MPI_BYTE, MPI_BAND, comm) ==
         MPI_SUCCESS;
}

// Collective. Rank 0's `invitation`, if every rank gives a `place` and all give the same.
template <class Invitation>
std::optional<Invitation> agreeToMeet(MPI_Comm comm, int rank, std::optional<uint64_t> place,
                                      const Invitation& invitation) {
  // A bit in which two places differ ends up clear in both `place` and its complement.
  struct {
    uint64_t place, complement;
    Invitation invitation;
  } ballot{place.value_or(0), place ? ~*place : 0, invitation};
  if (rank != 0) std::memset(&ballot.invitation, 0xff, sizeof invitation);
  if (!intersect(ballot, comm) || ballot.place != ~ballot.complement) return std::nullopt;
  return ballot.invitation;
}

}  // namespace hcomm::mpi
