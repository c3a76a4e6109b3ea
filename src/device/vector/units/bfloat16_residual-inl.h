// Adds two bfloat16 terms to a residual and squares it, without leaving float32 between the steps.

#if defined(HCOMM_VECTOR_BFLOAT16_RESIDUAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HCOMM_VECTOR_BFLOAT16_RESIDUAL_INL_H
#undef HCOMM_VECTOR_BFLOAT16_RESIDUAL_INL_H
#else
#define HCOMM_VECTOR_BFLOAT16_RESIDUAL_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "device/vector/units/pairs-inl.h"
#include "device/vector/units/units.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {

// Elsewhere MulSub negates an operand, which GCC may merge with the operation before, losing a -0.
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR

// Packing a sum and unpacking it again takes over twice as many operations as rounding it in place.
// But from 2^112 up, that rounding gives an infinity or a NaN. So a tile whose squares are not
// finite is put back as it was, and left to the caller.
class Bfloat16Residual {
 public:
  // Updates the first of `count` elements, a multiple of kPartials, and returns how many that was.
  // It adds to the partial sums in `squares`.
  static HWY_INLINE size_t addTwo(const ResidualUpdate& update, size_t count, Pair* squares) {
    for (size_t done = 0; done < count; done += kTile) {
      const size_t at = done * sizeof(Stored), length = std::min(kTile, count - done);
      if (!tryTile(update, done, length, squares)) return done;
      if (update.copy != update.residual)
        std::memcpy(update.copy + at, update.residual + at, length * sizeof(Stored));
    }
    return count;
  }

 private:
  using Pairs = Bfloat16Pairs;
  using Stored = Pairs::Stored;
  using Tag = hn::Repartition<Stored, FloatTag>;

  static constexpr size_t kTile = 2048;
  static constexpr size_t kPairs = kPartials / kPairLanes;

  // Subtracting x from 2^16 x drops x's lower half, to nearest even, and the second subtraction
  // recovers what was kept. The product is exact, so fusing it with either changes no bit.
  static HWY_INLINE Floats rounded(Floats x) {
    const Floats shift = hn::Set(FloatTag(), 65536);
    return hn::MulSub(x, shift, hn::MulSub(x, shift, x));
  }
  static HWY_INLINE Pair rounded(Pair x) { return {rounded(x.first), rounded(x.second)}; }

  static HWY_INLINE bool tryTile(const ResidualUpdate& update, size_t first, size_t count,
                                 Pair* squares) {
    auto* const residual = reinterpret_cast<Stored*>(update.residual) + first;
    const auto* const a = reinterpret_cast<const Stored*>(update.terms[0]) + first;
    const auto* const b = reinterpret_cast<const Stored*>(update.terms[1]) + first;
    HWY_ALIGN Stored before[kTile];
    Pair partials[kPairs];
    for (size_t p = 0; p < kPairs; ++p) partials[p] = squares[p];

    const auto sumAt = [&](size_t i) HWY_ATTR { return Pairs::load(a + i) + Pairs::load(b + i); };
    const auto addAt = [&](size_t i, Pair sum) HWY_ATTR {
      const Pair old = Pairs::load(residual + i);
      hn::Store(hn::LoadU(Tag(), residual + i), Tag(), before + i);
      return old + rounded(sum);
    };
    // Those two steps run ahead of the third, but no further than `limit`.
    const size_t last = count - kPairLanes;
    Pair next = addAt(0, sumAt(0));
    Pair sum = sumAt(std::min(kPairLanes, last));
    const auto updateBlock = [&](size_t block, size_t limit) HWY_ATTR {
      const size_t ahead = block + kPrefetchBytes / sizeof(Stored);
      __builtin_prefetch(a + ahead);
      __builtin_prefetch(b + ahead);
      __builtin_prefetch(residual + ahead);
      HWY_UNROLL(4)
      for (size_t p = 0; p < kPairs; ++p) {
        const size_t i = block + p * kPairLanes;
        const Pair updated = rounded(next);
        next = addAt(std::min(i + kPairLanes, limit), sum);
        sum = sumAt(std::min(i + 2 * kPairLanes, limit));
        Pairs::storeRounded(updated, residual + i);
        partials[p] = partials[p] + updated * updated;
      }
    };
    size_t i = 0;
    for (; i + kPartials + kPairLanes <= last; i += kPartials) updateBlock(i, SIZE_MAX);
    for (; i < count; i += kPartials) updateBlock(i, last);

    Floats all = hn::Zero(FloatTag());
    for (const Pair& partial : partials) all += partial.first + partial.second;
    if (!hn::AllTrue(FloatTag(), all < hn::Inf(FloatTag()))) {
      std::memcpy(residual, before, count * sizeof(Stored));
      return false;
    }
    for (size_t p = 0; p < kPairs; ++p) squares[p] = partials[p];
    return true;
  }
};

#endif

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
