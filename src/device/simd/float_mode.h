// Keeps the calling thread's floating-point mode (rounding, flush-to-zero, traps) out of a fold.
#pragma once

#include <cstdint>

#include "device/simd/simd.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace hcomm::simd {

#if defined(__x86_64__)

inline constexpr uint64_t kDefaultFloatControl = 0x1f80;
inline constexpr uint64_t kFloatStatusBits = 0x3f;  // MXCSR also records past exceptions.

inline uint64_t readFloatControl() { return _mm_getcsr(); }
inline void writeFloatControl(uint64_t control) { _mm_setcsr(static_cast<uint32_t>(control)); }

#elif defined(__aarch64__)

inline constexpr uint64_t kDefaultFloatControl = 0;
inline constexpr uint64_t kFloatStatusBits = 0;

inline uint64_t readFloatControl() {
  uint64_t control;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return control;
}
inline void writeFloatControl(uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control)); }

#else
#error "hcomm supports x86-64 and aarch64"
#endif

// Reading the control register costs less than writing it twice, so kernels ask first.
inline bool inDefaultFloatMode() {
  return (readFloatControl() & ~kFloatStatusBits) == kDefaultFloatControl;
}

// The default mode while it lives. Compilers move arithmetic across a change of mode, so that must
// be in a call which they cannot see into.
class DefaultFloatMode {
 public:
  DefaultFloatMode() { writeFloatControl(kDefaultFloatControl); }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { writeFloatControl(callers_); }

 private:
  const uint64_t callers_ = readFloatControl();
};

// Runs the kernel in the default mode, then restores the caller's.
void runInDefaultFloatMode(FoldKernel kernel, const Fold& fold);

}  // namespace hcomm::simd
