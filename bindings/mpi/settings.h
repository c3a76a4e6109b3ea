// Reads the environment variables that the layer goes by.
#pragma once

#include <optional>
#include <string>

namespace hcomm::mpi {

// A variable's value, without the spaces around it. Empty if it is not set.
std::string settingOf(const char* variable);

// HCOMM_TIMEOUT and HCOMM_MPI_MAX_WAIT. Nothing if it is set to anything but a number of seconds.
std::optional<double> timeoutSeconds();
std::optional<double> maxWaitSeconds();

}  // namespace hcomm::mpi
