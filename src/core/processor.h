// The kind of processor, for tuning that measurements show to depend on it.
#pragma once

namespace hcomm {

// All the cores of an Intel socket share one L3. It answers several times as slowly as the L3 of an
// AMD die, and gives one core little more bandwidth than memory does.
inline bool hasSocketWideCache() {
#if defined(__x86_64__)
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

}  // namespace hcomm
