#include "runtime/operators.h"

#include <atomic>

#include "device/simd/simd.h"

namespace hcomm::runtime {

uint64_t factorFrom(const void* scalar, DataType type) {
  uint64_t factor = 0;
  const auto* source = static_cast<const std::byte*>(scalar);
  simd::foldKernel(type, ReduceOp::kSum)(
      {.count = 1, .sources = {&source, 1}, .partialOut = reinterpret_cast<std::byte*>(&factor)});
  return factor;
}

hcommRedOp_t Operators::createPreMulSum(const void* scalar, DataType type,
                                        hcommScalarResidence_t residence) {
  if (residence != hcommScalarDevice && residence != hcommScalarHostImmediate) {
    fail(hcommInvalidArgument, "{} is not a hcommScalarResidence_t", static_cast<int>(residence));
  }
  checkedBuffer(scalar, sizeOf(type), type, "scalar");
  // Counted across communicators, so that a stale or foreign operator is refused.
  static std::atomic<uint32_t> made = 0;
  int32_t handle = 0;
  do {
    handle =
        kFirstHandle + made.fetch_add(1, std::memory_order_relaxed) % (INT32_MAX - kFirstHandle);
  } while (preMulSums_.contains(handle));
  const bool late = residence == hcommScalarDevice;
  preMulSums_[handle] = {type, late ? 0 : factorFrom(scalar, type), late ? scalar : nullptr};
  return static_cast<hcommRedOp_t>(handle);
}

void Operators::destroy(hcommRedOp_t op) {
  if (preMulSums_.erase(op) == 0) {
    fail(hcommInvalidArgument, "{} is not a PreMulSum operator of this communicator",
         static_cast<int>(op));
  }
}

ReduceOp Operators::applyRare(hcommRedOp_t op, Call& call) {
  const DataType type = call.signature.type();
  if (op >= hcommBitAnd && op <= hcommBitXor) {
    const auto bitwise =
        static_cast<ReduceOp>(op - hcommBitAnd + static_cast<int>(ReduceOp::kBitAnd));
    if (!appliesTo(bitwise, type)) {
      fail(hcommInvalidArgument, "{} takes integers, not {}", nameOf(bitwise), nameOf(type));
    }
    return bitwise;
  }
  const auto found = preMulSums_.find(op);
  if (found == preMulSums_.end()) {
    fail(hcommInvalidArgument, "{} is not a hcommRedOp_t, nor a live operator of this communicator",
         static_cast<int>(op));
  }
  PreMulSum& preMulSum = found->second;
  if (preMulSum.type != type) {
    fail(hcommInvalidArgument, "the operator was made for {}, not {}", nameOf(preMulSum.type),
         nameOf(type));
  }
  // The factor is all of a regular call's table.
  if (call.table.empty()) call.table = {&preMulSum.factor, 1};
  call.table[table::kFactor] = preMulSum.factor;
  call.lateScalar = preMulSum.lateScalar;
  return ReduceOp::kPreMulSum;
}

}  // namespace hcomm::runtime
