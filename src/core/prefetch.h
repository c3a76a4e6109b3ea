// Asks for a cache line ahead of a store.
#pragma once

namespace hcomm {

// Unless it is told which x86 it compiles for, the compiler would ask only to share the line.
inline void prefetchForWriting(const void* address) {
#if defined(__x86_64__)
  asm("prefetchw %a0" : : "p"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace hcomm
