// The cache sizes from which the library derives its chunk sizes and thresholds.
#pragma once

#include <cstdint>

#include "core/units.h"

namespace hcomm {

// The initial values stand in for a size that cannot be detected.
struct CacheSizes {
  uint64_t privateBytes = kMiB;      // One L2.
  uint64_t sharedBytes = 16 * kMiB;  // One L3.
};

// The first call loads hwloc's topology, which takes milliseconds. Later calls reuse the result, in
// forked children too.
CacheSizes cacheSizes();

// Whether this much data would evict everything else from the L3. The answer is no for less than
// 1 MiB, so that a small copy never waits for hwloc.
inline bool fillsSharedCache(uint64_t bytes) {
  return bytes >= kMiB && bytes >= cacheSizes().sharedBytes;
}

}  // namespace hcomm
