// Times, checks and reports the mixture-of-experts exchanges.
#pragma once

#include <cstdint>

#include "control_comm.h"
#include "mpi_session.h"
#include "options.h"

namespace hcomm::bench {

// Collective. `mpi` may be null. Returns the number of wrong elements.
uint64_t measureLayers(const Options& options, const ControlComm& control, const MpiSession* mpi);

}  // namespace hcomm::bench
