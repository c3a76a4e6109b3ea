// Eigen's float32 matrix product, once for each instruction set that it is built for.
#pragma once

#include "hcomm/kernel/abi.h"

namespace hcomm::simd {

namespace baseline {
void product(float* c, const float* a, const float* b, const hcommMmadShape_t& shape);
}

namespace avx2 {
void product(float* c, const float* a, const float* b, const hcommMmadShape_t& shape);
}

}  // namespace hcomm::simd
