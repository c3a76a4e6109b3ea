// Asks hwloc for the machine's physical cores.
//
// hcomm-run compiles cores.cpp, and the library does not. Loading hwloc's topology takes
// milliseconds, may bind the calling thread to each CPU in turn, and may print to stderr.
#pragma once

#include <vector>

namespace hcomm {

// The cores within the calling thread's affinity, in topological order, each as the operating
// system's numbers for its hardware threads. There is at least one. Throws std::system_error if
// hwloc fails.
std::vector<std::vector<unsigned>> detectAllowedCores();

}  // namespace hcomm
