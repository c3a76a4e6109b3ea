// A float32 addition that keeps the numeric contract without reading the control register.
//
// On AMD cores that read stalls the front end for some 6 ns, twice the cost of a whole short sum.
// AVX-512 can name the rounding and silence the traps in the instruction itself. That leaves only
// flush-to-zero, which one addition of subnormals reveals.

#if defined(HCOMM_SIMD_MODE_FREE_SUM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HCOMM_SIMD_MODE_FREE_SUM_INL_H
#undef HCOMM_SIMD_MODE_FREE_SUM_INL_H
#else
#define HCOMM_SIMD_MODE_FREE_SUM_INL_H
#endif

#include <hwy/highway.h>

#include "device/simd/operators-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hcomm::simd::HWY_NAMESPACE {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3

// GCC 12 takes the intrinsics' deliberately undefined lanes for a mistake.
HWY_DIAGNOSTICS(push)
#if HWY_COMPILER_GCC_ACTUAL
HWY_DIAGNOSTICS(ignored "-Wmaybe-uninitialized")
#endif

struct ModeFreeSum {
  static HWY_INLINE bool usable() {
    // Intel is the other way round: the register is cheap, and a subnormal can take 150 cycles.
    if (!__builtin_cpu_is("amd")) return false;
    auto tiny = hn::BitCast(hn::Full128<float>(), hn::Set(hn::Full128<int32_t>(), 1));
    asm volatile("" : "+v"(tiny.raw));  // The compiler must not work out the sum for itself.
    return hn::GetLane(hn::BitCast(hn::Full128<int32_t>(), apply(tiny, tiny))) != 0;
  }

  // Only the 512-bit instruction takes a rounding, so narrower vectors are padded to it.
  template <class V>
  static HWY_INLINE V apply(V a, V b) {
    constexpr int kQuietlyToNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
    const __m512 sum = _mm512_add_round_ps(padded(a.raw), padded(b.raw), kQuietlyToNearest);
    V result;
    hwy::CopyBytes<sizeof result.raw>(&sum, &result.raw);
    return result;
  }

 private:
  static HWY_INLINE __m512 padded(__m128 lanes) { return _mm512_castps128_ps512(lanes); }
  static HWY_INLINE __m512 padded(__m256 lanes) { return _mm512_castps256_ps512(lanes); }
  static HWY_INLINE __m512 padded(__m512 lanes) { return lanes; }
};

HWY_DIAGNOSTICS(pop)

#else

struct ModeFreeSum : Sum {
  static constexpr bool usable() { return false; }
};

#endif

}  // namespace hcomm::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
