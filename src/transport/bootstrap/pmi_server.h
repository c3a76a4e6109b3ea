// Tells MPICH jobs apart. They have no id in the environment, but all ranks of a job on one host
// talk to one PMI server, which is Hydra's proxy.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace hcomm::transport {

// Text that no other PMI server on this host would give, if the server can be identified. `proxy`
// is its pid in /proc, if it is among this process's ancestors; otherwise PMI_FD must be open.
std::optional<std::string> pmiServerId(std::optional<pid_t> proxy);

}  // namespace hcomm::transport
