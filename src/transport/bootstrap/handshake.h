// The start of a meeting: becomes the hub and admits the other ranks, or is admitted by it.
#pragma once

#include <deque>

#include "transport/bootstrap/bootstrap_socket.h"

namespace hcomm::transport {

// Adds to `links` one link per peer and returns true, or adds the link to the hub and returns
// false. After an error, `links` holds those who should be told.
bool connectRanks(BootstrapWaiter& waiter, const BootstrapInfo& bootstrapInfo,
                  std::deque<BootstrapSocket>& connections);

}  // namespace hcomm::transport
