// Keeps MPI from being restarted while the layer is cleaning up after MPI has shut down.
#pragma once

#include <mutex>

namespace hcomm::mpi {

[[nodiscard]] std::unique_lock<std::recursive_mutex> lockLifetime();

}  // namespace hcomm::mpi
