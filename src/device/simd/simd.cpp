#include "device/simd/simd.h"

#include <algorithm>
#include <cstring>

#include "device/simd/cache_line.h"
#include "device/simd/kernels.h"
#include "device/simd/targets.h"

// Highway includes this file again for each target, with another HWY_NAMESPACE.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/simd/simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "device/simd/strands-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

int64_t thisTarget() { return HWY_TARGET; }

// A cache line in registers. Loading all of it first leaves the line to be written in one burst.
class Line {
 public:
  HWY_INLINE explicit Line(const std::byte* from) {
    for (size_t i = 0; i < kLineBytes; i += kStep) {
      parts_[i / kStep] = hn::LoadU(Tag(), reinterpret_cast<const uint8_t*>(from + i));
    }
  }

  template <bool kStreamed = false>
  HWY_INLINE void store(std::byte* to) const {
    for (size_t i = 0; i < kLineBytes; i += kStep) {
      auto* const part = reinterpret_cast<uint8_t*>(to + i);
      kStreamed ? hn::Stream(parts_[i / kStep], Tag(), part)
                : hn::StoreU(parts_[i / kStep], Tag(), part);
    }
  }

 private:
  using Tag = hn::CappedTag<uint8_t, kLineBytes>;
  static constexpr size_t kStep = hn::MaxLanes(Tag());

  hn::Vec<Tag> parts_[kLineBytes / kStep];
};

HWY_INLINE void copyLine(std::byte* to, const std::byte* from) { Line(from).store(to); }

// `bytes` is at least a line. The ragged ends are covered by whole lines that overlap the rest.
void copyLines(std::byte* to, const std::byte* from, size_t bytes) {
  const size_t head = bytesToLineStart(to);
  if (head != 0) copyLine(to, from);
  forEachLine((bytes - head) / kLineBytes, to + head,
              [=](size_t at) HWY_ATTR { copyLine(to + head + at, from + head + at); });
  if ((bytes - head) % kLineBytes != 0) {
    copyLine(to + bytes - kLineBytes, from + bytes - kLineBytes);
  }
}

// Visits the whole lines of `to`, and passes `ragged` the offset and length of each end. Only whole
// lines can be streamed, since the ends share theirs with other data.
template <bool kStreamed, class Ragged, class Visit>
HWY_INLINE void forLinesAndEnds(std::byte* to, size_t bytes, Ragged ragged, Visit visit) {
  const size_t head = std::min(bytes, bytesToLineStart(to));
  const size_t tail = (bytes - head) % kLineBytes;
  if (head != 0) ragged(0, head);
  forEachLine((bytes - head) / kLineBytes, kStreamed ? nullptr : to + head,
              [=](size_t at) HWY_ATTR { visit(head + at); });
  if (tail != 0) ragged(bytes - tail, tail);
}

void streamLines(std::byte* to, const std::byte* from, size_t bytes) {
  forLinesAndEnds<true>(
      to, bytes, [=](size_t at, size_t length) { std::memcpy(to + at, from + at, length); },
      [=](size_t at) HWY_ATTR { Line(from + at).store<true>(to + at); });
}

template <bool kStreamed>
HWY_INLINE void refillLinesOf(std::byte* to, std::byte* via, const std::byte* from, size_t bytes) {
  forLinesAndEnds<kStreamed>(
      to, bytes,
      [=](size_t at, size_t length) {
        std::memcpy(to + at, via + at, length);
        std::memcpy(via + at, from + at, length);
      },
      [=](size_t at) HWY_ATTR {
        // Both loads come first, as they may share their page offset with the stores.
        const Line staged(via + at), next(from + at);
        staged.store<kStreamed>(to + at);
        next.store(via + at);
      });
}

void refillLines(std::byte* to, std::byte* via, const std::byte* from, size_t bytes,
                 bool streamed) {
  streamed ? refillLinesOf<true>(to, via, from, bytes) : refillLinesOf<false>(to, via, from, bytes);
}

}  // namespace
}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hcomm::simd {

HWY_EXPORT(thisTarget);
HWY_EXPORT(copyLines);
HWY_EXPORT(streamLines);
HWY_EXPORT(refillLines);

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

void copyAndRefill(std::byte* to, std::byte* via, const std::byte* from, size_t bytes,
                   bool streamed) {
  HWY_DYNAMIC_DISPATCH(refillLines)(to, via, from, bytes, streamed);
}

void fenceStreamedStores() { hwy::FlushStream(); }

}  // namespace hcomm::simd
#endif
