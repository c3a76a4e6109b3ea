// Times, checks and reports the mixture-of-experts exchanges.
#pragma once

#include <cstdint>

#include "mpi_session.h"
#include "options.h"
#include "team.h"

namespace hcomm::bench {

// Collective. `mpi` may be null. Returns the number of wrong elements.
uint64_t measureLayers(const Options& options, const Team& team, const MpiSession* mpi);

}  // namespace hcomm::bench
