// PyTorch's element types and reduction operators, as hcomm's.
#pragma once

#include <c10/core/ScalarType.h>

#include <memory>
#include <torch/csrc/distributed/c10d/Types.hpp>

#include "communicator.h"

namespace hcomm::pytorch {

// How hcomm sees a type. A complex number is two reals, a bool is a byte, and a type that hcomm
// doesn't know is its bytes, which can be moved but not reduced.
struct Elements {
  explicit Elements(at::ScalarType scalar);

  size_t countOf(int64_t tensorElements) const { return tensorElements * parts; }

  hcommDataType_t type;
  size_t parts;  // Of one element of the tensor.
};

// For the operators that compute with elements, and so need a type that hcomm has.
hcommDataType_t exactType(at::ScalarType scalar);

// An operator for one type. It must last until its calls have been issued.
class Reduction {
 public:
  Reduction(const Communicator& communicator, const c10d::ReduceOp& op, at::ScalarType scalar);

  hcommRedOp_t op() const { return op_; }

 private:
  void makePreMulSum(const Communicator& communicator, const c10d::ReduceOp& op,
                     at::ScalarType real);

  hcommRedOp_t op_ = hcommSum;
  std::shared_ptr<void> owner_;  // Of a PreMulSum operator.
};

}  // namespace hcomm::pytorch
