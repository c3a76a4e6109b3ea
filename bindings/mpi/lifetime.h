// Keeps MPI from being started while the layer cleans up after its last end.
#pragma once

#include <mutex>

namespace hcomm::mpi {

[[nodiscard]] std::unique_lock<std::recursive_mutex> lockLifetime();

}  // namespace hcomm::mpi
