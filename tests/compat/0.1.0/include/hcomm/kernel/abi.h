/* The C entry points under <hcomm/kernel.hpp>, which is what kernels are written with. Valid as C99
 * and as C++.
 *
 * All but hcommKernelLaunch may be called only by a running block. Once one of them has failed, the
 * launch has failed: every later call fails too, and the block should return.
 */
#ifndef HCOMM_KERNEL_ABI_H
#define HCOMM_KERNEL_ABI_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */

#include <hcomm/hcomm.h>

#define HCOMM_KERNEL_MAX_BLOCKS 48
#define HCOMM_KERNEL_LOCAL_BYTES 196608 /* 192 KiB */
#define HCOMM_KERNEL_EVENTS 8           /* For each pair of pipes. */

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Launching ---- */

#define HCOMM_KERNEL_CHECKED 1 /* Follow the pipes, and fail an access that no wait covers. */

/* Run once by each block. No exception may leave it. */
typedef void (*hcommKernelFn_t)(const void* arguments);

/* Start from HCOMM_KERNEL_INITIALIZER. All that it points to is copied by the launch. */
typedef struct {
  size_t size;      /* sizeof this struct */
  const char* name; /* For messages and traces. */
  hcommKernelFn_t function;
  const void* arguments; /* The copy is aligned for any scalar. */
  size_t argumentBytes;
  int blocks;
  unsigned int flags;
  hcommComm_t comm;             /* If set, the launch is one of its collectives. */
  const hcommWindow_t* windows; /* Those of its windows that the blocks reach into. */
  size_t windowCount;
  size_t stagingBytes; /* How much of each rank's staging they use. */
} hcommKernel_t;

#define HCOMM_KERNEL_INITIALIZER \
  { sizeof(hcommKernel_t), NULL, NULL, NULL, 0, 1, 0, NULL, NULL, 0, 0 }

/* Queues the kernel's blocks, or with a NULL stream returns once they have all ended. A launch with
 * a communicator needs it to be on one host. */
hcommResult_t hcommKernelLaunch(const hcommKernel_t* kernel, hcommStream_t stream);

/* ---- Blocks ---- */

/* What a message calls an operation, and where the source has it. The strings outlast the launch.
 */
typedef struct {
  const char* operation;
  const char* file;
  int line;
} hcommSite_t;

/* Some of the block's local buffer, or any other memory. */
typedef struct {
  void* data;
  size_t bytes;
} hcommTensor_t;

typedef struct {
  int block, blocks;
  int rank, ranks; /* 0 and 1 without a communicator. */
} hcommKernelPlace_t;

/* Which block of which rank the caller is. */
hcommResult_t hcommKernelGetPlace(hcommKernelPlace_t* place);

/* Fails the launch with hcommInvalidUsage, unless it has failed already. `site` may be NULL. */
hcommResult_t hcommKernelFail(const char* reason, const hcommSite_t* site);

/* Wait for every block of this rank, and for every block of every rank. */
hcommResult_t hcommKernelSyncAll(const hcommSite_t* site);
hcommResult_t hcommKernelSyncRanks(const hcommSite_t* site);

/* ---- The local buffer ---- */

/* Takes `bytes` of it for the rest of the block. */
hcommResult_t hcommKernelInitBuffer(size_t bytes, hcommTensor_t* buffer, const hcommSite_t* site);

/* Takes `buffers` times as much, for a queue that holds up to `depth` of them at once. */
hcommResult_t hcommKernelInitQueue(int buffers, size_t bytes, int depth, int* queue,
                                   const hcommSite_t* site);

/* A queue's buffer goes through these in order. It may be freed without being queued. */
hcommResult_t hcommKernelAllocTensor(int queue, hcommTensor_t* tensor, const hcommSite_t* site);
hcommResult_t hcommKernelEnQue(int queue, hcommTensor_t tensor, const hcommSite_t* site);
hcommResult_t hcommKernelDeQue(int queue, hcommTensor_t* tensor, const hcommSite_t* site);
hcommResult_t hcommKernelFreeTensor(int queue, hcommTensor_t tensor, const hcommSite_t* site);

/* ---- Pipes ---- */

typedef enum HCOMM_DETAIL_ENUM_BASE {
  hcommPipeScalar = 0,  /* The kernel's own code. */
  hcommPipeVector = 1,  /* Arithmetic, and copies within the local buffer. */
  hcommPipeCopyIn = 2,  /* Copies into the local buffer. */
  hcommPipeCopyOut = 3, /* Copies to other memory. */
  hcommPipeAll = 4,
  hcommPipeForce32 = INT32_MAX,
} hcommPipe_t;

/* What `to` is given after the wait follows what `from` was given before the set. */
hcommResult_t hcommKernelSetFlag(hcommPipe_t from, hcommPipe_t to, int event,
                                 const hcommSite_t* site);
hcommResult_t hcommKernelWaitFlag(hcommPipe_t from, hcommPipe_t to, int event,
                                  const hcommSite_t* site);

/* Everything later follows what `pipe` has been given. */
hcommResult_t hcommKernelPipeBarrier(hcommPipe_t pipe, const hcommSite_t* site);

/* ---- Moving data ---- */

/* `rows` runs of `count` elements. The strides, in elements, lead from one row to the next. */
typedef struct {
  size_t elementBytes;
  size_t rows, count;
  size_t toStride, fromStride;
  /* The size of the whole buffer that the destination is a part of. If that is too much for the
   * cache, the stores bypass it. So 0 means never, and SIZE_MAX always. */
  size_t footprint;
} hcommCopyShape_t;

/* Copies the rows that `shape` describes. */
hcommResult_t hcommKernelCopy(hcommTensor_t to, hcommTensor_t from, const hcommCopyShape_t* shape,
                              const hcommSite_t* site);

/* A hint that the tensor is needed soon. The operations that follow fetch it into the cache. */
hcommResult_t hcommKernelPrefetch(hcommTensor_t tensor, const hcommSite_t* site);

/* Checks that the kernel's own code may now read, or write, one element. */
hcommResult_t hcommKernelAccess(hcommTensor_t tensor, size_t elementBytes, size_t index, int writes,
                                const hcommSite_t* site);

/* ---- Arithmetic ----
 * The types are hcommFloat32, hcommFloat16 and hcommBfloat16. Results are computed in float32 and
 * rounded once. A destination may be the very same range as a source, except in a product. */

typedef enum HCOMM_DETAIL_ENUM_BASE {
  hcommVectorAdd = 0,
  hcommVectorSub = 1,
  hcommVectorMul = 2,
  hcommVectorMax = 3,
  hcommVectorMin = 4,
  hcommVectorSecond = 5, /* Gives its second operand. */
  hcommVectorOpForce32 = INT32_MAX,
} hcommVectorOp_t;

typedef enum HCOMM_DETAIL_ENUM_BASE {
  hcommRoundNearestEven = 0,
  hcommRoundDown = 1,
  hcommRoundUp = 2,
  hcommRoundNearestAway = 3,
  hcommRoundTowardZero = 4,
  hcommRoundOdd = 5,
  hcommRoundForce32 = INT32_MAX,
} hcommRounding_t;

/* to[i] = a[i] op b[i], and to[i] = a[i] op scalar. */
hcommResult_t hcommKernelBinary(hcommVectorOp_t op, hcommDataType_t type, hcommTensor_t to,
                                hcommTensor_t a, hcommTensor_t b, size_t count,
                                const hcommSite_t* site);
hcommResult_t hcommKernelWithScalar(hcommVectorOp_t op, hcommDataType_t type, hcommTensor_t to,
                                    hcommTensor_t a, float scalar, size_t count,
                                    const hcommSite_t* site);

/* to[i] = (terms[0][i] + terms[1][i]) + ..., for 1 to HCOMM_MAX_RANKS terms. */
hcommResult_t hcommKernelSum(hcommDataType_t type, hcommTensor_t to, const hcommTensor_t* terms,
                             int termCount, size_t count, const hcommSite_t* site);

/* to[0], which is a float32, = from[0] + from[1] + ... */
hcommResult_t hcommKernelReduceSum(hcommDataType_t type, hcommTensor_t to, hcommTensor_t from,
                                   size_t count, const hcommSite_t* site);

/* to[i] = from[i] / sqrt(mean(from * from) + epsilon) * weight[i]. */
hcommResult_t hcommKernelRmsNorm(hcommDataType_t type, hcommTensor_t to, hcommTensor_t from,
                                 hcommTensor_t weight, float epsilon, size_t count,
                                 const hcommSite_t* site);

/* to[i] = from[i], rounded as asked. */
hcommResult_t hcommKernelCast(hcommDataType_t toType, hcommTensor_t to, hcommDataType_t fromType,
                              hcommTensor_t from, hcommRounding_t rounding, size_t count,
                              const hcommSite_t* site);

/* Dense, row-major matrices: c is m by n, a is m by k, and b is k by n, or n by k if transposed. */
typedef struct {
  size_t m, n, k;
  int accumulate; /* Unless 0, the product is added to c. */
  int transposeB;
} hcommMmadShape_t;

/* c = a b. The elements of a and b are of `type`, and those of c are float32. */
hcommResult_t hcommKernelMmad(hcommDataType_t type, hcommTensor_t c, hcommTensor_t a,
                              hcommTensor_t b, const hcommMmadShape_t* shape,
                              const hcommSite_t* site);

/* ---- Other ranks ---- */

/* `peer`'s part of one of the launch's windows, and its staging. */
hcommResult_t hcommKernelGetWindow(hcommWindow_t window, int peer, hcommTensor_t* part,
                                   const hcommSite_t* site);
hcommResult_t hcommKernelGetStaging(int peer, hcommTensor_t* staging, const hcommSite_t* site);

/* A flag is the first 8 bytes of a tensor. It holds `magic << 32 | value`, where the magic is the
 * launch's own, so it never needs clearing. A value is at least 1. Signalling publishes what the
 * block has written; the wait ends once `peer` has signalled at least `value`. */
hcommResult_t hcommKernelSignal(hcommTensor_t flag, uint32_t value, const hcommSite_t* site);
hcommResult_t hcommKernelWaitSignal(hcommTensor_t flag, uint32_t value, int peer,
                                    const hcommSite_t* site);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
