// Cross-memory attach (CMA): reads another process's memory in one copy, with process_vm_readv.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

namespace hcomm::transport {

// Copies from the address `from` in another process. Returns 0, or errno.
int readProcess(pid_t process, std::byte* to, uint64_t from, uint64_t bytes);

// Measures whether readProcess() is faster here than the two copies through staging that it
// replaces. Pinning pages costs the kernel little on some machines, and as much as several copies
// on others.
bool singleCopyPays();

}  // namespace hcomm::transport
