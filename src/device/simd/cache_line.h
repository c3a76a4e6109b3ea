// Cache-line arithmetic. A streamed store is only fast when its whole line is streamed with it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hcomm::simd {

inline constexpr size_t kLineBytes = 64;

// Stores complete in order, so one that misses the cache would hold up the rest. A long pass asks
// for its destination this many lines ahead.
inline constexpr size_t kStorePrefetchLines = 8;

// Zero if `address` starts a line.
inline size_t bytesToLineStart(const void* address) {
  return -reinterpret_cast<uintptr_t>(address) % kLineBytes;
}

// A prefetcher keeps only so many lines of one page in flight, too few when they come from a
// distant core. So a long pass is cut into strands that advance together. This is the lines in
// each, or 0 if they would share pages.
inline size_t strandLines(size_t lines, size_t strands) {
  constexpr size_t kPageLines = 4096 / kLineBytes;
  return lines < strands * kPageLines ? 0 : lines / strands;
}

}  // namespace hcomm::simd
