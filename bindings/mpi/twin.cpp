#include "twin.h"

#include <cstdio>
#include <utility>

namespace hcomm::mpi {

void Twin::giveUp(const char* reason) noexcept {
  hcommCommAbort(std::exchange(handle_, nullptr));
  char text[MPI_MAX_ERROR_STRING];
  std::snprintf(text, sizeof text, "hcomm-mpi: %s", reason);
  int code = 0;
  if (PMPI_Add_error_code(MPI_ERR_OTHER, &code) == MPI_SUCCESS &&
      PMPI_Add_error_string(code, text) == MPI_SUCCESS) {
    error_ = code;
  }
}

int Twin::raise() const {
  const int error = error_;  // The handler may free the communicator, and this object with it.
  PMPI_Comm_call_errhandler(owner_, error);
  return error;
}

}  // namespace hcomm::mpi
