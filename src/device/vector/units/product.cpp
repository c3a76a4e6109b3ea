#include "device/vector/units/product.h"

#define EIGEN_DONT_PARALLELIZE  // The blocks already share the cores.
#define EIGEN_MPL2_ONLY
#include <Eigen/Core>

#ifndef HCOMM_PRODUCT_TARGET
#define HCOMM_PRODUCT_TARGET baseline
#endif

namespace hcomm::simd::HCOMM_PRODUCT_TARGET {

void product(float* c, const float* a, const float* b, const hcommMmadShape_t& shape) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Operand = Eigen::Map<const Matrix>;
  const auto m = static_cast<Eigen::Index>(shape.m);
  const auto n = static_cast<Eigen::Index>(shape.n);
  const auto k = static_cast<Eigen::Index>(shape.k);

  Eigen::Map<Matrix> result(c, m, n);
  if (shape.accumulate == 0) result.setZero();
  if (shape.transposeB != 0) {
    result.noalias() += Operand(a, m, k) * Operand(b, n, k).transpose();
  } else {
    result.noalias() += Operand(a, m, k) * Operand(b, k, n);
  }
}

}  // namespace hcomm::simd::HCOMM_PRODUCT_TARGET
