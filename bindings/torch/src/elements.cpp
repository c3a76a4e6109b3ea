#include "elements.h"

#include <ATen/ScalarOps.h>

#include <optional>

namespace hcomm::pytorch {
namespace {

using Op = c10d::ReduceOp;

std::optional<hcommDataType_t> counterpartOf(at::ScalarType scalar) {
  switch (scalar) {
    case at::kChar: return hcommInt8;
    case at::kByte: return hcommUint8;
    case at::kShort: return hcommInt16;
    case at::kUInt16: return hcommUint16;
    case at::kInt: return hcommInt32;
    case at::kUInt32: return hcommUint32;
    case at::kLong: return hcommInt64;
    case at::kUInt64: return hcommUint64;
    case at::kFloat8_e4m3fn: return hcommFloat8e4m3;
    case at::kFloat8_e5m2: return hcommFloat8e5m2;
    case at::kHalf: return hcommFloat16;
    case at::kBFloat16: return hcommBfloat16;
    case at::kFloat: return hcommFloat32;
    case at::kDouble: return hcommFloat64;
    default: return std::nullopt;
  }
}

// A sum of bools is their "or", as it is in torch.add, and never leaves a 2 in a byte.
hcommRedOp_t logicalOperator(Op::RedOpType op) {
  if (op == Op::SUM || op == Op::MAX || op == Op::BOR) return hcommMax;
  if (op == Op::PRODUCT || op == Op::MIN || op == Op::BAND) return hcommMin;
  TORCH_CHECK_VALUE(op == Op::BXOR, "hcomm: bool tensors cannot be averaged or scaled");
  return hcommBitXor;
}

hcommRedOp_t arithmeticOperator(Op::RedOpType op) {
  switch (op) {
    case Op::SUM: return hcommSum;
    case Op::AVG: return hcommAvg;
    case Op::PRODUCT: return hcommProd;
    case Op::MIN: return hcommMin;
    case Op::MAX: return hcommMax;
    case Op::BAND: return hcommBitAnd;
    case Op::BOR: return hcommBitOr;
    case Op::BXOR: return hcommBitXor;
    default: TORCH_CHECK_VALUE(false, "hcomm: ", static_cast<int>(op), " is not a ReduceOp");
  }
}

}  // namespace

Elements::Elements(at::ScalarType scalar) {
  const at::ScalarType real = c10::toRealValueType(scalar);
  const std::optional<hcommDataType_t> known = counterpartOf(real);
  type = known.value_or(hcommUint8);
  parts = c10::elementSize(scalar) / (known ? c10::elementSize(real) : 1);
}

hcommDataType_t exactType(at::ScalarType scalar) {
  const std::optional<hcommDataType_t> known = counterpartOf(scalar);
  TORCH_CHECK_VALUE(known, "hcomm: this operation does not support ", scalar, " tensors");
  return *known;
}

Reduction::Reduction(const Communicator& communicator, const Op& op, at::ScalarType scalar) {
  if (scalar == at::kBool) {
    op_ = logicalOperator(op.op_);
    return;
  }
  const at::ScalarType real = c10::toRealValueType(scalar);
  exactType(real);
  TORCH_CHECK_VALUE(
      real == scalar || op.op_ == Op::SUM || op.op_ == Op::AVG || op.op_ == Op::PREMUL_SUM,
      "hcomm: complex tensors can be reduced only with SUM, AVG and PREMUL_SUM");
  if (op.op_ == Op::PREMUL_SUM) {
    makePreMulSum(communicator, op, real);
  } else {
    op_ = arithmeticOperator(op.op_);
    TORCH_CHECK_VALUE(op_ < hcommBitAnd || !c10::isFloatingType(real),
                      "hcomm: the bitwise operators take integers and bools, not ", real);
  }
}

void Reduction::makePreMulSum(const Communicator& communicator, const Op& op, at::ScalarType real) {
  TORCH_CHECK_VALUE(c10::isFloatingType(real), "hcomm: PREMUL_SUM takes floats, not ", real);
  const auto* given = dynamic_cast<const c10d::PreMulSumSupplement*>(op.supplement_.get());
  TORCH_CHECK_VALUE(given != nullptr, "hcomm: this PREMUL_SUM has no factor");
  const at::Tensor factor = at::detail::scalar_tensor_static(
      given->tensor_factor.defined() ? given->tensor_factor.item<double>() : given->double_factor,
      real, at::kCPU);
  const hcommComm_t comm = communicator.handle();
  communicator.check(hcommRedOpCreatePreMulSum(&op_, factor.mutable_data_ptr(), exactType(real),
                                               hcommScalarHostImmediate, comm));
  owner_ = {nullptr, [made = op_, comm](void* /*none*/) { hcommRedOpDestroy(made, comm); }};
}

}  // namespace hcomm::pytorch
