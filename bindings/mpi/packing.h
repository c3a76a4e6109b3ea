// Copies between a program's elements and their bytes end to end, which is what hcomm moves. Types
// that match in signature give the same bytes.
#pragma once

#include <cstddef>

#include "layout.h"

namespace hcomm::mpi {

// The caller is in a collective on `comm`.
void pack(const Elements& from, std::byte* to, MPI_Comm comm);
void unpack(const std::byte* from, const Elements& to, MPI_Comm comm);

}  // namespace hcomm::mpi
