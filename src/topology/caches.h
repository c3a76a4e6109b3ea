// The cache sizes from which the library derives its chunk sizes and thresholds.
#pragma once

#include <cstdint>

namespace hcomm {

// The size of the first CPU's L2, or 1 MiB if the kernel does not say.
uint64_t privateCacheBytes();

// The size of the first CPU's L3, or 16 MiB if the kernel does not say.
uint64_t sharedCacheBytes();

}  // namespace hcomm
