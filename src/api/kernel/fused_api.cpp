// C entry point: AllReduceAddRmsNorm.
#include <cmath>

#include "api/boundary.h"
#include "hcomm/fused.h"
#include "runtime/call.h"
#include "runtime/kernel/kernel_operation.h"

using namespace hcomm;
using namespace hcomm::api;
using namespace hcomm::runtime;

hcommResult_t hcommAllReduceAddRmsNorm(const void* input, void* residual, const void* weight,
                                       void* output, size_t tokens, size_t hidden, float epsilon,
                                       hcommDataType_t type, hcommComm_t comm,
                                       hcommStream_t stream) {
  return guarded(__func__, comm, [&] {
    const DataType element = checkedFloatType(type);
    size_t count = 0;
    if (__builtin_mul_overflow(tokens, hidden, &count) || count > Signature::kMaxCount) {
      fail(hcommInvalidArgument, "{} tokens of {} elements are more than {} elements", tokens,
           hidden, Signature::kMaxCount);
    }
    if (!std::isfinite(epsilon) || epsilon < 0) {
      fail(hcommInvalidArgument, "epsilon is {}, and must be finite and not negative", epsilon);
    }
    const size_t bytes = count * sizeOf(element);
    const auto writable = [&](void* start, const char* name) {
      return std::span(static_cast<std::byte*>(start),
                       checkedBuffer(start, bytes, element, name).size());
    };
    const AddRmsNormTiling call{
        .input = checkedBuffer(input, bytes, element, "input"),
        .weight = checkedBuffer(weight, count == 0 ? 0 : bytes / tokens, element, "weight"),
        .residual = writable(residual, "residual"),
        .output = writable(output, "output"),
        .count = count,
        .hidden = hidden,
        .epsilon = std::abs(epsilon)};  // So that ranks which give 0 and -0 agree.
    issueAddRmsNorm(call, type, comm, stream);
  });
}
