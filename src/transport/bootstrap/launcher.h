// The rank, the size and the job that a launcher gives a process in its environment.
#pragma once

#include "transport/bootstrap/bootstrap_id.h"

namespace hcomm::transport {

// The seat that this process's launcher gave it. Each call gives the next communicator's.
// It waits for so long for the host of HCOMM_COMM_ID to become known.
BootstrapInfo bootstrapInfoFromLauncher(double timeoutSeconds);

}  // namespace hcomm::transport
