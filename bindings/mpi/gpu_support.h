// Whether this process's MPI accepts buffers in GPU memory, which hcomm cannot read.
#pragma once

namespace hcomm::mpi {

// The name of the function, variable or library that says so, or else null. MPI must be running.
const char* signOfGpuSupport();

}  // namespace hcomm::mpi
