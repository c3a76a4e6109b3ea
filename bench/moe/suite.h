// Times, checks and reports the mixture-of-experts exchanges.
#pragma once

#include <cstdint>

#include "mpi_session.h"
#include "options.h"

namespace hcomm::bench {

// Returns the number of wrong elements. It is collective, and `mpi` may be null.
uint64_t runMoeSuite(const Options& options, const ControlComm& control, const MpiSession* mpi);

}  // namespace hcomm::bench
