#include "device/simd/simd.h"

#include <algorithm>
#include <cstring>

#include "core/prefetch.h"
#include "device/simd/cache_line.h"
#include "device/simd/kernels.h"
#include "device/simd/targets.h"

// Highway includes this file again for each target, with another HWY_NAMESPACE.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/simd/simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

int64_t thisTarget() { return HWY_TARGET; }

HWY_INLINE void copyLine(std::byte* to, const std::byte* from) {
  const hn::CappedTag<uint8_t, kLineBytes> d;
  constexpr size_t kStep = hn::MaxLanes(decltype(d)());
  // Loading everything first leaves the line to be written in one burst.
  hn::Vec<decltype(d)> line[kLineBytes / kStep];
  for (size_t i = 0; i < kLineBytes; i += kStep) {
    line[i / kStep] = hn::LoadU(d, reinterpret_cast<const uint8_t*>(from + i));
  }
  for (size_t i = 0; i < kLineBytes; i += kStep) {
    hn::StoreU(line[i / kStep], d, reinterpret_cast<uint8_t*>(to + i));
  }
}

// Copies consecutive strands of `strand` bytes each, a line of each in turn.
template <size_t kStrands>
HWY_INLINE void copyStrands(std::byte* to, const std::byte* from, size_t strand) {
  constexpr size_t kStorePrefetchBytes = kStorePrefetchLines * kLineBytes;
  for (size_t i = 0; i < strand; i += kLineBytes) {
    const bool prefetches = i + kStorePrefetchBytes < strand;
    for (size_t s = 0; s < kStrands; ++s) {
      if (prefetches) prefetchForWriting(to + i + s * strand + kStorePrefetchBytes);
      copyLine(to + i + s * strand, from + i + s * strand);
    }
  }
}

// `bytes` is at least a line. The ragged ends are covered by whole lines that overlap the rest.
void copyLines(std::byte* to, const std::byte* from, size_t bytes) {
  constexpr size_t kStrands = 3;
  size_t done = bytesToLineStart(to);
  if (done != 0) copyLine(to, from);
  const size_t strand = strandLines((bytes - done) / kLineBytes, kStrands) * kLineBytes;
  copyStrands<kStrands>(to + done, from + done, strand);
  done += kStrands * strand;
  const size_t ragged = (bytes - done) % kLineBytes;
  copyStrands<1>(to + done, from + done, bytes - done - ragged);
  if (ragged != 0) copyLine(to + bytes - kLineBytes, from + bytes - kLineBytes);
}

// Only whole lines are streamed. The ragged ends share their lines with other data.
void streamLines(std::byte* to, const std::byte* from, size_t bytes) {
  const hn::ScalableTag<uint8_t> d;
  const size_t head = std::min(bytes, bytesToLineStart(to));
  const size_t tail = (bytes - head) % kLineBytes;
  const size_t linesEnd = bytes - tail;

  if (head != 0) std::memcpy(to, from, head);
  HWY_UNROLL(4)
  for (size_t i = head; i < linesEnd; i += hn::MaxLanes(d)) {
    hn::Stream(hn::LoadU(d, reinterpret_cast<const uint8_t*>(from + i)), d,
               reinterpret_cast<uint8_t*>(to + i));
  }
  if (tail != 0) std::memcpy(to + linesEnd, from + linesEnd, tail);
}

}  // namespace
}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hcomm::simd {

HWY_EXPORT(thisTarget);
HWY_EXPORT(copyLines);
HWY_EXPORT(streamLines);

int64_t compiledTargets() { return HWY_TARGETS; }

int64_t activeTarget() { return HWY_DYNAMIC_DISPATCH(thisTarget)(); }

FoldKernel foldKernel(DataType type, ReduceOp op) {
  return traitsOf(type).integer ? integerKernel(type, op) : floatKernel(type, op);
}

void copyLong(std::byte* to, const std::byte* from, size_t bytes) {
  HWY_DYNAMIC_DISPATCH(copyLines)(to, from, bytes);
}

void streamCopy(std::byte* to, const std::byte* from, size_t bytes) {
  HWY_DYNAMIC_DISPATCH(streamLines)(to, from, bytes);
}

void fenceStreamedStores() { hwy::FlushStream(); }

}  // namespace hcomm::simd
#endif
