// Finds out which of the ranks of a TCP bootstrap share a host.
#pragma once

#include "topology/hosts.h"
#include "transport/bootstrap/bootstrap.h"

namespace hcomm::transport {

// Collective. Ranks are together if they reach each other's abstract Unix sockets, as one user.
// Then they can pass a descriptor, and so share memory. Host names and addresses prove neither.
Hosts discoverHosts(Bootstrap& bootstrap, const BootstrapInfo& info);

// For a second bootstrap, among only the ranks of this rank's host.
BootstrapInfo bootstrapInfoOnHost(const BootstrapInfo& info, const Hosts& hosts);

}  // namespace hcomm::transport
