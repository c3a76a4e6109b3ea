// Matrix products: widens the operands, and hands them to the best build of Eigen.
#include <hwy/targets.h>

#include <memory>

#include "device/simd/targets.h"
#include "device/vector/units/product.h"
#include "device/vector/units/units.h"

namespace hcomm::simd {
namespace {

auto bestProduct() {
#ifdef HCOMM_HAS_AVX2_PRODUCT
  // Better targets have lower bits, and Highway's AVX2 includes FMA.
  if (activeTarget() <= HWY_AVX2) return avx2::product;
#endif
  return baseline::product;
}

}  // namespace

void mmad(DataType type, float* c, const std::byte* a, const std::byte* b,
          const hcommMmadShape_t& shape) {
  if (type == DataType::kFloat32) {
    return bestProduct()(c, reinterpret_cast<const float*>(a), reinterpret_cast<const float*>(b),
                         shape);
  }
  const auto widened = [type](const std::byte* from, size_t count) {
    auto floats = std::make_unique_for_overwrite<float[]>(count);
    cast(DataType::kFloat32, reinterpret_cast<std::byte*>(floats.get()), type, from,
         hcommRoundNearestEven, count);
    return floats;
  };
  bestProduct()(c, widened(a, shape.m * shape.k).get(), widened(b, shape.k * shape.n).get(), shape);
}

}  // namespace hcomm::simd
