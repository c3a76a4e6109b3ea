#include "device/simd/float_mode.h"

namespace hcomm::simd {

[[gnu::noinline]] void runInDefaultFloatMode(FoldKernel kernel, const Fold& fold) {
  const DefaultFloatMode mode;
  kernel(fold);
}

}  // namespace hcomm::simd
