// Checks that the host has memory for an allocation.
#pragma once

#include <cstdint>

namespace hcomm {

// Fails unless the machine and the cgroup could hold `bytes` more. The kernel never refuses shared
// memory: when memory runs out, it kills a process instead.
void requireMemory(uint64_t bytes);

}  // namespace hcomm
