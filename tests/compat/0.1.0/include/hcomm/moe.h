/* Mixture-of-experts operators, and collectives that take detours. Valid as C99 and as C++.
 *
 *   attention ranks   -a2e->   expert ranks   -dispatch->   experts
 *                     <-e2a-                  <-combine--
 *
 * Streams, groups, graphs and errors are as in hcomm.h. Matrices are dense and row-major. No output
 * may overlap another buffer of its call, except as a detour allows.
 */
#ifndef HCOMM_MOE_H
#define HCOMM_MOE_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */

#include <hcomm/hcomm.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Attention-FFN disaggregation: a2e and e2a ----
 *
 * Ranks 0 to E-1 are expert ranks, and the other A are attention ranks, with 0 < E <= A. Attention
 * rank r talks only to expert rank r % E, in slot r / E - 1. Each expert rank has R = ceil(A / E)
 * slots, of which the last may be empty. Only the ranks of one expert rank wait for each other. */

typedef struct hcommAfd* hcommAfd_t;

/* Start from HCOMM_AFD_CONFIG_INITIALIZER. It must be the same on every rank. */
typedef struct {
  size_t size;     /* sizeof this struct */
  int expertRanks; /* E */
  int maxTokens;   /* per attention rank and call */
  int hidden;      /* elements in a token's row */
  int topk;        /* experts per token; ignored without the gate */
  int computeGate; /* 1: ids and scales travel with the tokens; 0: tokens only */
  int depth;       /* round trips that may be in flight; at least 1 */
  hcommDataType_t sendType, returnType;
} hcommAfdConfig_t;

#define HCOMM_AFD_CONFIG_INITIALIZER \
  { sizeof(hcommAfdConfig_t), 1, 0, 0, 1, 0, 1, hcommBfloat16, hcommBfloat16 }

/* Collective. Makes the handle for a2e and e2a. Each attention rank allocates `depth` batches of
 * shared memory, outside HCOMM_BUFFSIZE. */
hcommResult_t hcommAfdCreate(hcommAfd_t* afd, hcommComm_t comm, const hcommAfdConfig_t* config);

/* Frees it, on this rank alone. Calls that are already queued still run, and NULL is ignored. */
hcommResult_t hcommAfdDestroy(hcommAfd_t afd);

/* Moves a micro-batch to the expert ranks. Both roles call it, and pass NULL or 0 for the other's
 * arguments. With `depth` round trips outstanding, it is hcommInvalidUsage.
 *
 * An attention rank gives x[tokens, hidden], and with the gate expertIds and scales, both
 * [tokens, topk]. `tokens` may differ by rank and by call, and may be 0. Its call ends once the
 * data is staged.
 *
 * An expert rank gives room for R * maxTokens rows in expandX and activeMask, and with the gate in
 * expandIds and expandScales. The slots' rows arrive packed in slot order, and attnBatchSizes[R]
 * gets each slot's count. activeMask is 1 for the rows that arrived. After them it is 0, ids are
 * -1, scales are 0 and expandX is left as it was. */
hcommResult_t hcommA2e(hcommAfd_t afd, const void* x, const int32_t* expertIds, const float* scales,
                       int tokens, void* expandX, int32_t* expandIds, float* expandScales,
                       int32_t* attnBatchSizes, uint8_t* activeMask, hcommStream_t stream);

/* Answers the oldest unanswered hcommA2e: each row of the expert rank's expandX goes back,
 * unweighted, to the row of the attention rank's x that it came from. With none outstanding, it is
 * hcommInvalidUsage. */
hcommResult_t hcommE2a(hcommAfd_t afd, const void* expandX, void* x, hcommStream_t stream);

/* ---- Expert parallelism: dispatch and combine ----
 *
 * The experts are spread evenly over a communicator's ranks: expert g lives on rank
 * g / (experts / nranks). Both calls are collectives. */

typedef enum HCOMM_DETAIL_ENUM_BASE {
  hcommQuantNone = 0,
  /* A value is about its row's element times its scale. amax, the largest magnitude that shares a
   * scale, is taken as at least 1e-4. Elements are rounded to nearest even. */
  hcommQuantInt8 = 1,       /* One scale per row: amax / 127. */
  hcommQuantFloat8e4m3 = 2, /* One scale per 128 channels, or the rest of them: amax / 448. */
  hcommQuantForce32 = INT32_MAX,
} hcommQuant_t;

/* Start from HCOMM_DISPATCH_CONFIG_INITIALIZER. It must be the same on every rank. */
typedef struct {
  size_t size;          /* sizeof this struct */
  int experts;          /* over all ranks; a multiple of their number */
  int hidden;           /* elements in a token's row */
  int topk;             /* ids per token */
  hcommDataType_t type; /* of x; float32, float16 or bfloat16 if it is quantised */
  hcommQuant_t quant;
} hcommDispatchConfig_t;

#define HCOMM_DISPATCH_CONFIG_INITIALIZER \
  { sizeof(hcommDispatchConfig_t), 0, 0, 1, hcommBfloat16, hcommQuantNone }

/* Where one dispatch sent each token: the way back. */
typedef struct hcommRouting* hcommRouting_t;

/* Sends each row of x[tokens, hidden] to the experts that ids[tokens, topk] name; -1 names none.
 * `tokens` may differ by rank, and may be 0.
 *
 * rows[capacity, hidden] gets one row per id that names an expert of this rank, ordered by expert,
 * then source rank, then token. expertCounts[experts / nranks] gets each local expert's number of
 * rows. If they are quantised, `scales` gets [capacity, 1] or [capacity, ceil(hidden / 128)].
 *
 * *routing is set at once, may be given to hcommCombine at once, and is the caller's to destroy. It
 * is NULL if this function fails.
 *
 * If any rank's capacity is too small or any id is out of range, the call is hcommInvalidArgument
 * on every rank, and the communicator stays usable. After too small a capacity, expertCounts is
 * valid: its sum is the capacity that this rank needs. */
hcommResult_t hcommDispatch(const hcommDispatchConfig_t* config, const void* x, const int32_t* ids,
                            int tokens, void* rows, float* scales, size_t capacity,
                            size_t* expertCounts, hcommRouting_t* routing, hcommComm_t comm,
                            hcommStream_t stream);

/* Brings the experts' results back. rows[rowCount, hidden] begins with one row for each that the
 * dispatch delivered, in that order. y[tokens, hidden] gets the sum of each token's rows times
 * weights[tokens, topk], made in float32 in top-k order and rounded once; a token without an expert
 * gets zeros. `hidden` and `type` need not be the dispatch's; the type is a float of up to 32 bits.
 * A routing serves any number of combines. */
hcommResult_t hcommCombine(hcommRouting_t routing, const void* rows, size_t rowCount,
                           const float* weights, void* y, int hidden, hcommDataType_t type,
                           hcommStream_t stream);

/* Frees it, on this rank alone. Calls that are already queued still run, and NULL is ignored. */
hcommResult_t hcommRoutingDestroy(hcommRouting_t routing);

/* ---- Detours ----
 *
 * AlltoAll and ReduceScatter among `members`, in any order: chunk i belongs to members[i], and a
 * reduction folds in that order. They work in place as the ordinary forms do. Data takes every
 * usable path: the direct link, and through the memory of each other rank that is linked to both
 * ends. Those relays need not call, and if they do, nothing happens. The list may change from call
 * to call. A pair of members without any path is hcommInvalidArgument, and so is a communicator on
 * several hosts. */

/* Chunk j of members[i]'s recv = chunk i of members[j]'s send. */
hcommResult_t hcommAlltoAllDetour(const void* send, void* recv, size_t countPerMember,
                                  hcommDataType_t type, const int* members, int memberCount,
                                  hcommComm_t comm, hcommStream_t stream);

/* members[i]'s recv = the reduction of every member's chunk i. */
hcommResult_t hcommReduceScatterDetour(const void* send, void* recv, size_t recvcount,
                                       hcommDataType_t type, hcommRedOp_t op, const int* members,
                                       int memberCount, hcommComm_t comm, hcommStream_t stream);

/* The bytes of data that this rank has read from and written to the memory of `peer`. A link's load
 * is the sum of what its two ends say. Only a communicator with a topology (HCOMM_TOPOLOGY) counts;
 * on any other this is hcommInvalidArgument. */
hcommResult_t hcommCommGetLinkBytes(hcommComm_t comm, int peer, uint64_t* bytes);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
