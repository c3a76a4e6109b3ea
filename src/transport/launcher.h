// The rank, the size and the job that a launcher gives a process in its environment.
#pragma once

#include "transport/rendezvous.h"

namespace hcomm::transport {

// The seat that this process's launcher gave it. Each call gives the next communicator's.
Seat seatFromLauncher();

}  // namespace hcomm::transport
