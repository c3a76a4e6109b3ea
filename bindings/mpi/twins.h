// Which MPI communicator has which Twin, and for how long.
#pragma once

#include "twin.h"

namespace hcomm::mpi {

// Null if the communicator is left to MPI. The first call on a communicator is collective.
Twin* twinOf(MPI_Comm comm);

// Around MPI_Comm_free and MPI_Comm_disconnect. The program's own attribute callbacks may still
// call collectives on `comm`, and those are left to MPI.
class Parting {
 public:
  explicit Parting(const MPI_Comm* comm);
  Parting(const Parting&) = delete;
  Parting& operator=(const Parting&) = delete;
  ~Parting();

  static bool includes(MPI_Comm comm);

 private:
  MPI_Comm comm_;
  const Parting* outer_;
};

// MPI_Finalize. The Twins outlast MPI's own part, whose callbacks may call collectives.
int finalize();

}  // namespace hcomm::mpi
