// Asks for a cache line ahead of its use.
#pragma once

namespace hcomm {

inline void prefetchForReading(const void* address) {
  __builtin_prefetch(address);
  asm("");  // GCC would drop a call to a function that only prefetches.
}

// Unless it is told which x86 it compiles for, the compiler would ask only to share the line.
inline void prefetchForWriting(const void* address) {
#if defined(__x86_64__)
  asm("prefetchw %a0" : : "p"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace hcomm
