#include "shadow_comm.h"

#include <cstdio>
#include <utility>

namespace hcomm::mpi {

void ShadowComm::giveUp(const char* reason) noexcept {
  hcommCommAbort(std::exchange(handle_, nullptr));
  char text[MPI_MAX_ERROR_STRING];
  std::snprintf(text, sizeof text, "hcomm-mpi: %s", reason);
  // MPICH 4.0 gives a code of a predefined class the text of some other error.
  int kind = 0, code = 0;
  if (PMPI_Add_error_class(&kind) == MPI_SUCCESS &&
      PMPI_Add_error_code(kind, &code) == MPI_SUCCESS &&
      PMPI_Add_error_string(code, text) == MPI_SUCCESS) {
    error_ = code;
  }
}

int ShadowComm::raise() const {
  const int error = error_;  // The handler may free the communicator, and this object with it.
  PMPI_Comm_call_errhandler(owner_, error);
  return error;
}

}  // namespace hcomm::mpi
