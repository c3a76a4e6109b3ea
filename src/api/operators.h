// Checks a call's reduction operator, and keeps a communicator's PreMulSum operators.
#pragma once

#include <map>

#include "api/call.h"

namespace hcomm::api {

// A scalar of the element type, as the word that holds it in the accumulator type.
uint64_t factorFrom(const void* scalar, DataType type);

inline void readLateScalar(const Call& call) {
  if (call.lateScalar != nullptr) [[unlikely]] {
    call.table[table::kFactor] = factorFrom(call.lateScalar, call.signature.type());
  }
}

struct Operator {
  ReduceOp op;
  // For a PreMulSum: the table of a regular call, and the Call's field of the same name.
  std::span<uint64_t> factor;
  const void* lateScalar = nullptr;
};

class Operators {
 public:
  hcommRedOp_t createPreMulSum(const void* scalar, DataType type, hcommScalarResidence_t residence);
  void destroy(hcommRedOp_t op);

  Operator checked(hcommRedOp_t op, hcommDataType_t type) {
    if (op >= 0 && op < hcommNumOps) [[likely]]
      return {static_cast<ReduceOp>(op)};
    return checkedRare(op, checkedType(type));
  }

 private:
  static constexpr int32_t kFirstHandle = 1024;

  struct PreMulSum {
    DataType type;
    uint64_t factor;
    const void* lateScalar;
  };

  Operator checkedRare(hcommRedOp_t op, DataType type);

  std::map<int32_t, PreMulSum> preMulSums_;
};

}  // namespace hcomm::api
