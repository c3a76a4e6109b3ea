// MPI's predefined datatypes and operators, in hcomm's terms.
#pragma once

#include <hcomm/hcomm.h>

#include <cstdint>
#include <optional>

#include "arguments.h"

namespace hcomm::mpi {

struct Reduction {
  hcommDataType_t type;
  hcommRedOp_t op;
  int lanes;     // hcomm's elements in one of MPI's: two in a complex number.
  bool logical;  // Each input must first become 0 or 1.
};

// Nothing for a user's operator, a derived type, a pair that MPI doesn't define, or one that hcomm
// lacks. MPI has every rank give a reduction the same type and operator.
std::optional<Reduction> reductionOf(MPI_Datatype type, MPI_Op op);

// The size of one of the common predefined types, none of which has a gap, or else 0.
int plainSizeOf(MPI_Datatype type);

}  // namespace hcomm::mpi
