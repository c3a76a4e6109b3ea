// A scalar statement of the numeric contract, sharing no code with the kernels that it judges.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/data_type.h"

namespace hcomm::test {

// ((inputs[0] op inputs[1]) op inputs[2]) ..., element by element. kAvg divides by inputs.size().
// For kPreMulSum, `weights` holds one element of `type` per input.
std::vector<std::byte> referenceFold(DataType type, ReduceOp op,
                                     std::span<const std::vector<std::byte>> inputs,
                                     std::span<const std::vector<std::byte>> weights = {});

// Between a float type's elements and float32, rounding to nearest even.
std::vector<float> toFloats(DataType type, std::span<const std::byte> elements);
std::vector<std::byte> fromFloats(DataType type, std::span<const float> values);

struct Quantised {
  std::vector<std::byte> elements;
  std::vector<float> scales;
};

// To int8 with one scale, or to float8e4m3 with one for every 128 values.
Quantised referenceQuantise(DataType to, std::span<const float> row);

// The same elements for the same seed. Integers take any value. Floats are finite and moderate, but
// differ enough in magnitude that adding them in another order rounds differently.
std::vector<std::byte> randomElements(DataType type, size_t count, uint64_t seed);

// The index of the first element whose bits differ, or that only one side has. All NaNs are equal.
std::optional<size_t> firstDifference(DataType type, std::span<const std::byte> a,
                                      std::span<const std::byte> b);

}  // namespace hcomm::test
