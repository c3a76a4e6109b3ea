// The order in which a long pass visits its cache lines.
//
// A prefetcher keeps only so many lines of one page in flight, too few when they come from a
// distant core. So the pass is cut into strands that advance together.

#if defined(HCOMM_SIMD_STRANDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HCOMM_SIMD_STRANDS_INL_H
#undef HCOMM_SIMD_STRANDS_INL_H
#else
#define HCOMM_SIMD_STRANDS_INL_H
#endif

#include <hwy/highway.h>

#include "core/prefetch.h"
#include "core/processor.h"
#include "device/simd/cache_line.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {

template <size_t kCount, class Visit>
HWY_INLINE void visitStrands(size_t start, size_t strand, const void* destination, Visit visit) {
  constexpr size_t kAhead = kStorePrefetchLines * kLineBytes;
  const auto* prefetched = static_cast<const std::byte*>(destination);
  const size_t end = start + strand;
  size_t at = start;
  if (prefetched != nullptr) {
    for (; at + kAhead < end; at += kLineBytes) {
      for (size_t index = 0; index < kCount; ++index) {
        prefetchForWriting(prefetched + at + index * strand + kAhead);
        visit(at + index * strand);
      }
    }
  }
  for (; at < end; at += kLineBytes) {
    for (size_t index = 0; index < kCount; ++index) visit(at + index * strand);
  }
}

// Out of line, so that a short pass needn't save as many registers. Returns the bytes covered.
template <class Visit>
HWY_NOINLINE size_t visitAllStrands(size_t lines, const void* destination, Visit visit) {
  const size_t strand = strandLines(lines) * kLineBytes;
  visitStrands<kStrands>(0, strand, destination, visit);
  return kStrands * strand;
}

// Calls `visit` with the byte offset of each line. Unless `destination` is null, it may ask for the
// lines at those offsets from there a little earlier, for writing.
template <class Visit>
HWY_INLINE void forEachLine(size_t lines, const void* destination, Visit visit) {
  if (lines < kLeastPrefetchedLines && !hasSocketWideCache()) destination = nullptr;
  const size_t done = lines >= kLeastStrandedLines ? visitAllStrands(lines, destination, visit) : 0;
  visitStrands<1>(done, lines * kLineBytes - done, destination, visit);
}

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
