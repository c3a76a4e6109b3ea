// Cache-line arithmetic. A streamed store is only fast when its whole line is streamed with it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hcomm::simd {

inline constexpr size_t kLineBytes = 64;

// Stores complete in order, so one that misses the cache would hold up the rest. A long pass asks
// for its destination this many lines ahead.
inline constexpr size_t kStorePrefetchLines = 8;
// Out of a fast cache, a shorter pass loses more by that: the prefetches compete with its loads.
inline constexpr size_t kLeastPrefetchedLines = 512;

// Zero if `address` starts a line.
inline size_t bytesToLineStart(const void* address) {
  return -reinterpret_cast<uintptr_t>(address) % kLineBytes;
}

inline constexpr size_t kPageLines = 4096 / kLineBytes;
inline constexpr size_t kStrands = 3;                                 // See strands-inl.h.
inline constexpr size_t kLeastStrandedLines = kStrands * kPageLines;  // Fewer would share pages.

// The lines in each strand of such a pass. No two strands are nearly a whole number of pages apart,
// because a load waits for a recent store at the same offset in another page.
inline size_t strandLines(size_t lines) {
  constexpr size_t kMargin = 6;
  const size_t excess = (lines / kStrands + kMargin) % (kPageLines / 2);
  return lines / kStrands - (excess < 2 * kMargin ? excess : 0);
}

}  // namespace hcomm::simd
