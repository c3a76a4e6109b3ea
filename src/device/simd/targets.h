// Which SIMD targets were built and which is in use, as Highway's target bits (HWY_AVX2, ...).
#pragma once

#include <cstdint>

namespace hcomm::simd {

int64_t compiledTargets();

// Answered by code of that target, reached through the same dispatch as the kernels.
int64_t activeTarget();

}  // namespace hcomm::simd
