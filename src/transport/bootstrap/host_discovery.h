// Finds out which of the ranks that have met over TCP are on one host.
#pragma once

#include "topology/hosts.h"
#include "transport/bootstrap/bootstrap.h"

namespace hcomm::transport {

// Collective. Ranks are together if they reach each other's abstract Unix sockets, as one user.
// Then they can pass a descriptor, and so share memory. Host names and addresses prove neither.
Hosts discoverHosts(Bootstrap& bootstrap, const BootstrapInfo& bootstrapInfo);

// A rank's seat among those of its own host.
BootstrapInfo bootstrapInfoOnHost(const BootstrapInfo& bootstrapInfo, const Hosts& hosts);

}  // namespace hcomm::transport
