// Checks a call's reduction operator, and keeps a communicator's PreMulSum operators.
#pragma once

#include <map>

#include "runtime/call.h"

namespace hcomm::runtime {

// Converts a scalar of the element type to the accumulator type, and returns its bits.
uint64_t factorFrom(const void* scalar, DataType type);

inline void readLateScalar(const Call& call) {
  if (call.lateScalar != nullptr) [[unlikely]] {
    call.table[table::kFactor] = factorFrom(call.lateScalar, call.signature.type());
  }
}

class Operators {
 public:
  hcommRedOp_t createPreMulSum(const void* scalar, DataType type, hcommScalarResidence_t residence);
  void destroy(hcommRedOp_t op);

  // Makes `call`, which is a sum so far, use `op`.
  void apply(hcommRedOp_t op, Call& call) {
    const bool plain = op >= 0 && op < hcommNumOps;
    call.signature =
        call.signature.reducedBy(plain ? static_cast<ReduceOp>(op) : applyRare(op, call));
  }

 private:
  static constexpr int32_t kFirstHandle = 1024;

  struct PreMulSum {
    DataType type;
    uint64_t factor;
    const void* lateScalar;
  };

  ReduceOp applyRare(hcommRedOp_t op, Call& call);

  std::map<int32_t, PreMulSum> preMulSums_;
};

}  // namespace hcomm::runtime
