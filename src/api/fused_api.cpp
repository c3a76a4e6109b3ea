// C entry point: AllReduceAddRmsNorm.
#include <cmath>

#include "api/boundary.h"
#include "hcomm/fused.h"
#include "runtime/norm_call.h"
#include "runtime/streams/queued_calls.h"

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
    NormTableWords table;
    // So that ranks which give 0 and -0 agree, epsilon loses its sign.
    const Call call = normCall(
        {input, residual, weight, output, count, hidden, std::abs(epsilon), element}, table);
    const Communicators::Held held(comm);
    held->requireOneHost("AllReduceAddRmsNorm");
    issueCall(*held, call, stream);
  });
}
