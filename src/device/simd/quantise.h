// The device's unit for quantising rows.
#pragma once

#include <cstddef>

#include "core/data_type.h"
#include "core/quantisation.h"

namespace hcomm::simd {

// Writes `row` at `to`, from its channels of `type`: float32, float16 or bfloat16.
//
// A scale is amax / 127 or amax / 448, where amax is the group's largest magnitude or 1e-4. An
// element is its value divided by its scale, rounded to nearest even. A group with a NaN gets a NaN
// scale, so the fault stays visible; in int8, what has no quotient becomes 0.
void quantise(const QuantisedRow& row, DataType type, std::byte* to, const std::byte* from);

}  // namespace hcomm::simd
