/* Collectives fused with the work that follows them. Valid as C99 and as C++.
 *
 * They are collectives like those of <hcomm/hcomm.h>: they take any memory, keep their place in the
 * communicator's order, and work with streams, groups and graphs. The communicator must be on one
 * host.
 */
#ifndef HCOMM_FUSED_H
#define HCOMM_FUSED_H

#include <hcomm/hcomm.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* The step after each layer of a tensor-parallel transformer. For each of `tokens` rows:
 *
 *   residual += the sum of every rank's input
 *   output    = residual / sqrt(mean(residual * residual) + epsilon) * weight
 *
 * `weight` holds `hidden` elements, and the other buffers `tokens` dense rows of that length.
 * `type` is hcommFloat32, hcommFloat16 or hcommBfloat16, and `epsilon` is finite and not negative.
 * The ranks must agree on `tokens`, `hidden`, `epsilon` and `type`. `output` may equal `input`;
 * nothing else that is written may overlap another buffer.
 *
 * `residual` must hold the same on every rank, because in a large call the ranks share the work of
 * updating it. Such a call compares a sample, and gives hcommInvalidUsage if that differs.
 *
 * The sum has the bits that hcommAllReduce gives. Each of the two lines is computed in float32 and
 * rounded to `type` once. Ranks that give the same weight get the same bits. */
hcommResult_t hcommAllReduceAddRmsNorm(const void* input, void* residual, const void* weight,
                                       void* output, size_t tokens, size_t hidden, float epsilon,
                                       hcommDataType_t type, hcommComm_t comm,
                                       hcommStream_t stream);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
