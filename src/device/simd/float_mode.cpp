#include "device/simd/float_mode.h"

namespace hcomm::simd {

// Compilers move arithmetic across a change of mode, but not out of a call that they cannot see.
[[gnu::noinline]] void runInDefaultFloatMode(FoldKernel kernel, const Fold& fold) {
  const uint64_t callers = readFloatControl();
  writeFloatControl(kDefaultFloatControl);
  kernel(fold);
  writeFloatControl(callers);
}

}  // namespace hcomm::simd
