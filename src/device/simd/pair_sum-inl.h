// The fold that matters most: two sources of float32 or bfloat16 added into one or two outputs.
//
// Its pointers stay in registers. Ragged ends are covered by ever narrower vectors and not by a
// masked one, because a masked access neither forwards from a recent store nor to the next load,
// and may reach into a cache line that another core owns.

#if defined(HCOMM_SIMD_PAIR_SUM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HCOMM_SIMD_PAIR_SUM_INL_H
#undef HCOMM_SIMD_PAIR_SUM_INL_H
#else
#define HCOMM_SIMD_PAIR_SUM_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <type_traits>

#include "core/processor.h"
#include "device/simd/cache_line.h"
#include "device/simd/float_mode.h"
#include "device/simd/mode_free_sum-inl.h"
#include "device/simd/operators-inl.h"
#include "device/simd/simd.h"
#include "device/simd/strands-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {

// `Add` adds two vectors of T.
template <class T, class Add>
class PairSum {
 public:
  static HWY_INLINE bool accepts(const Fold& fold) {
    return fold.sources.size() == 2 && fold.partialIn == nullptr &&
           (fold.outputs.size() == 1 || fold.outputs.size() == 2);
  }

  static HWY_INLINE void run(const Fold& fold) {
    if (HWY_UNLIKELY(fold.count >= kShortCount)) {
      runLong(fold);
    } else if (std::is_same_v<T, float> && ModeFreeSum::usable()) {
      using Adder = std::conditional_t<std::is_same_v<T, float>, ModeFreeSum, Add>;
      PairSum(fold).addShort<Adder>(fold.count);
    } else if (HWY_LIKELY(inDefaultFloatMode())) {
      runShort(fold);
    } else {
      runInDefaultFloatMode(runShort, fold);
    }
  }

 private:
  enum class Store { kNone, kCached, kStreamed };

  static constexpr size_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());
  static constexpr size_t kLineCount = kLineBytes / sizeof(T);

  // Anything shorter may not hold one whole line, so there is nothing to align or to stream.
  static constexpr size_t kShortCount = 2 * kLineCount;

  // A lone output is also the second one. For a short sum, storing twice beats a branch.
  HWY_INLINE explicit PairSum(const Fold& fold)
      : a_(reinterpret_cast<const T*>(fold.sources[0])),
        b_(reinterpret_cast<const T*>(fold.sources[1])),
        first_(reinterpret_cast<T*>(fold.outputs.front())),
        second_(reinterpret_cast<T*>(fold.outputs.back())) {}

  static void runShort(const Fold& fold) { PairSum(fold).addShort<Add>(fold.count); }

  static HWY_NOINLINE void runLong(const Fold& fold) {
    if (HWY_UNLIKELY(!inDefaultFloatMode())) return runInDefaultFloatMode(runLong, fold);

    PairSum sum(fold);
    const size_t head = bytesToLineStart(sum.first_) / sizeof(T);
    const size_t lines = (fold.count - head) / kLineCount;
    const size_t tail = (fold.count - head) % kLineCount;
    const bool twoOutputs = fold.outputs.size() == 2;
    const size_t streamed = fold.streamed;

    sum.addShort<Add>(head);
    if (!twoOutputs && streamed == 0) {
      sum.addLines<Store::kCached, Store::kNone>(lines);
    } else if (!twoOutputs) {
      sum.addLines<Store::kStreamed, Store::kNone>(lines);
    } else if (streamed == 0) {
      sum.addLines<Store::kCached, Store::kCached>(lines);
    } else if (streamed == 1 || bytesToLineStart(sum.second_) != 0) {
      sum.addLines<Store::kStreamed, Store::kCached>(lines);
    } else {
      sum.addLines<Store::kStreamed, Store::kStreamed>(lines);
    }
    sum.addShort<Add>(tail);
  }

  // One piece for each bit of `count`, which is below 2 * kPiece.
  template <class Adder, size_t kPiece = kShortCount / 2>
  HWY_INLINE void addShort(size_t count) {
    if ((count & kPiece) != 0) add<Adder, kPiece, Store::kCached, Store::kCached>();
    if constexpr (kPiece > 1) addShort<Adder, kPiece / 2>(count);
  }

  template <Store kFirst, Store kSecond>
  HWY_INLINE void addLines(size_t lines) {
    // On other processors, prefetching loses more within L2 than it gains beyond it.
    const bool prefetches =
        kFirst == Store::kCached && lines >= kLeastStrandedLines && hasSocketWideCache();
    forEachLine(lines, prefetches ? first_ : nullptr, [start = *this](size_t at) HWY_ATTR {
      PairSum line = start;
      line.skip(at / sizeof(T));
      line.add<Add, kLineCount, kFirst, kSecond>();
    });
    skip(lines * kLineCount);
  }

  // Adds the next kCount elements and moves past them.
  template <class Adder, size_t kCount, Store kFirst, Store kSecond>
  HWY_INLINE void add() {
    const hn::CappedTag<T, kCount> d;
    constexpr size_t kStep = std::min(kCount, kLanes);
    // Loading everything first leaves each output's line to be written in one burst.
    hn::Vec<decltype(d)> sums[kCount / kStep];
    for (size_t i = 0; i < kCount; i += kStep) {
      sums[i / kStep] = Adder::apply(hn::LoadU(d, a_ + i), hn::LoadU(d, b_ + i));
    }
    for (size_t i = 0; i < kCount; i += kStep) store<kFirst>(sums[i / kStep], d, first_ + i);
    for (size_t i = 0; i < kCount; i += kStep) store<kSecond>(sums[i / kStep], d, second_ + i);
    skip(kCount);
  }

  HWY_INLINE void skip(size_t count) {
    a_ += count;
    b_ += count;
    first_ += count;
    second_ += count;
  }

  template <Store kHow, class D>
  static HWY_INLINE void store(hn::Vec<D> sum, D d, T* to) {
    if constexpr (kHow == Store::kCached) hn::StoreU(sum, d, to);
    if constexpr (kHow == Store::kStreamed) hn::Stream(sum, d, to);
  }

  const T* a_;
  const T* b_;
  T* first_;
  T* second_;
};

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
