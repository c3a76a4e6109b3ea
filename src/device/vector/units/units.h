// The vector cores' arithmetic, built for every SIMD target and chosen at run time.
//
// The types are float32, float16 and bfloat16, and the floating-point mode must be the default.
// Pointers need only their element's alignment. A destination may be the very same range as a
// source, except in a product.
#pragma once

#include <array>
#include <cstddef>

#include "core/data_type.h"
#include "hcomm/kernel/abi.h"

namespace hcomm::simd {

// The first pass of an RMS norm, fused with the update of what it normalises.
struct ResidualUpdate {
  std::byte* residual;
  std::byte* copy;  // It gets the new residual too. It may be the residual, or a term.
  std::array<const std::byte*, 2> terms;
  size_t count;
  float epsilon;
};

// For one element type. The arrays are indexed by hcommVectorOp_t.
struct Arithmetic {
  static constexpr size_t kOps = hcommVectorSecond + 1;
  using Binary = void (*)(std::byte* to, const std::byte* a, const std::byte* b, size_t count);
  using WithScalar = void (*)(std::byte* to, const std::byte* a, float scalar, size_t count);

  std::array<Binary, kOps> binary;
  std::array<WithScalar, kOps> withScalar;
  float (*sum)(const std::byte* from, size_t count);
  // The two passes of an RMS norm: 1 / sqrt(mean(from * from) + epsilon), and a * scale * b.
  float (*inverseRms)(const std::byte* from, float epsilon, size_t count);
  void (*scaledProduct)(std::byte* to, const std::byte* a, float scale, const std::byte* b,
                        size_t count);
  // The same. Its arithmetic hides the time that it takes to fetch as many elements from `next`.
  void (*scaledProductFetching)(std::byte* to, const std::byte* a, float scale, const std::byte* b,
                                size_t count, const std::byte* next);
  // Each returns inverseRms() of the new residual. That is the first term, or the residual plus the
  // first term, or the residual plus the rounded sum of both terms.
  using Update = float (*)(const ResidualUpdate&);
  Update replaceResidual, addToResidual, addTwoToResidual;
};

const Arithmetic& arithmeticOf(DataType type);

void cast(DataType toType, std::byte* to, DataType fromType, const std::byte* from,
          hcommRounding_t rounding, size_t count);

void mmad(DataType type, float* c, const std::byte* a, const std::byte* b,
          const hcommMmadShape_t& shape);

}  // namespace hcomm::simd
