// Asks hwloc about this machine's cores and caches. Each call loads hwloc's topology, which takes
// milliseconds, and throws std::system_error if that fails.
//
// hcomm-run compiles hardware.cpp too, so that file uses nothing else of the library.
#pragma once

#include <cstdint>
#include <vector>

namespace hcomm {

// The size of the cache of this level that serves the machine's first CPU, or 0 if it is unknown.
struct DetectedCaches {
  uint64_t l2Bytes = 0;
  uint64_t l3Bytes = 0;
};

// The library calls this only through cacheSizes(). It leaves the CPU affinity alone.
DetectedCaches detectCaches();

// The physical cores within the calling thread's affinity, in topological order, each as the
// operating system's numbers for its hardware threads. There is at least one.
//
// Only the launcher may call this: hwloc may bind the thread to each CPU in turn, and may print.
std::vector<std::vector<unsigned>> detectAllowedCores();

}  // namespace hcomm
