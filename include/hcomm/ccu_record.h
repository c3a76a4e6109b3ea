/* The CCU's language as C calls. Valid as C99 and as C++. <hcomm/ccu.hpp> is a header over these.
 *
 * They only record, and only inside a kernel's function on the thread that is running it; anywhere
 * else they give HCOMM_CCU_E_PTR. A recording's first error is sticky: later calls return it again,
 * and so does the dry run or registration. So a function need not check each result.
 */
#ifndef HCOMM_CCU_RECORD_H
#define HCOMM_CCU_RECORD_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */

#include <hcomm/ccu.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Names a resource, a Func or a Loop within one recording. 0 names nothing. */
typedef uint64_t hcommCcuId_t;

/* The Variable or Address `id`, or if that is 0, the constant. */
typedef struct {
  hcommCcuId_t id;
  uint64_t constant;
} hcommCcuOperand_t;

/* The source line of what is recorded from now on, for diagnostics. Line 0 means unknown. */
hcommCcuResult_t hcommCcuSetOrigin(const char* file, int line);

/* ---- Resources ---- */

#define HCOMM_CCU_BUFFER_BYTES 4096
#define HCOMM_CCU_MAX_TRANSFER_BYTES (256u << 20)

typedef enum HCOMM_DETAIL_ENUM_BASE {
  HCOMM_CCU_VARIABLE = 0,
  HCOMM_CCU_ADDRESS = 1,
  HCOMM_CCU_EVENT = 2,
  HCOMM_CCU_BUFFER = 3,
  HCOMM_CCU_CASC_CNT = 4,
  HCOMM_CCU_KIND_FORCE32 = INT32_MAX
} hcommCcuKind_t;

/* Takes an Array, whose ids are `*first` to `*first + count - 1`, for the life of the kernel. All
 * but buffers start as 0, and keep their values from one launch to the next. */
hcommCcuResult_t hcommCcuTake(hcommCcuKind_t kind, uint32_t count, hcommCcuId_t* first);

/* ---- Arithmetic, arguments and words ---- */

/* Unsigned, 64 bits wide and wrapping. A shift by 64 or more gives 0. */
typedef enum HCOMM_DETAIL_ENUM_BASE {
  HCOMM_CCU_ADD = 0,
  HCOMM_CCU_SUB = 1,
  HCOMM_CCU_MUL = 2,
  HCOMM_CCU_AND = 3,
  HCOMM_CCU_OR = 4,
  HCOMM_CCU_XOR = 5,
  HCOMM_CCU_SHL = 6,
  HCOMM_CCU_SHR = 7,
  HCOMM_CCU_ALU_FORCE32 = INT32_MAX
} hcommCcuAlu_t;

/* result = value, or left op right. An Address takes part only in assignments and additions. */
hcommCcuResult_t hcommCcuAssign(hcommCcuId_t result, hcommCcuOperand_t value);
hcommCcuResult_t hcommCcuCompute(hcommCcuId_t result, hcommCcuOperand_t left, hcommCcuAlu_t op,
                                 hcommCcuOperand_t right);

/* Sets a Variable or Address to a launch's argument, at the kernel's entry wherever it is recorded.
 * A kernel's argument ids must be exactly 0 to n - 1, and below 4096. */
hcommCcuResult_t hcommCcuLoadArg(hcommCcuId_t result, uint32_t argument);

/* A buffer, or memory. With a channel, the address and the token are the peer's. */
typedef struct {
  hcommCcuId_t id;    /* A buffer or an Address. */
  hcommCcuId_t token; /* The Variable that holds an Address's token. */
  hcommCcuChannel_t channel;
} hcommCcuPlace_t;

/* Move `count` consecutive Variables from or to local memory, at once. One constant may be stored.
 */
hcommCcuResult_t hcommCcuLoad(hcommCcuId_t first, uint32_t count, hcommCcuPlace_t from);
hcommCcuResult_t hcommCcuStore(hcommCcuPlace_t to, hcommCcuOperand_t first, uint32_t count);

/* ---- Synchronisation ----
 * A record sets bits. A wait awaits all of its mask, and then clears just those. No mask may be 0.
 */

/* Set and await the bits of one of the kernel's own events. */
hcommCcuResult_t hcommCcuEventRecord(hcommCcuId_t event, uint16_t mask);
hcommCcuResult_t hcommCcuEventWait(hcommCcuId_t event, uint16_t mask);

/* Each end of a channel has so many notify slots, and so many variable slots. */
#define HCOMM_CCU_CHANNEL_SLOTS 4

/* The first sets bits at the peer's end, and the second awaits them at this one. */
hcommCcuResult_t hcommCcuNotifyRecord(hcommCcuChannel_t channel, uint32_t slot, uint16_t mask);
hcommCcuResult_t hcommCcuNotifyWait(hcommCcuChannel_t channel, uint32_t slot, uint16_t mask);

/* Writes a variable slot at the peer's end, and then does a NotifyRecord. */
hcommCcuResult_t hcommCcuWriteVariableWithNotify(hcommCcuChannel_t channel, hcommCcuOperand_t value,
                                                 uint32_t variableSlot, uint32_t notifySlot,
                                                 uint16_t mask);

/* The Variable that holds what the peer had written to a slot by the latest NotifyWait. */
hcommCcuResult_t hcommCcuGetResByChannel(hcommCcuChannel_t channel, uint32_t variableSlot,
                                         hcommCcuId_t* variable);

/* A peer's writes can add to a cascade counter once it has been sent the counter's name, which the
 * first puts in `variable`. The wait awaits at least `total`, and only the last resets it to 0. */
hcommCcuResult_t hcommCcuCascCntGetName(hcommCcuId_t variable, hcommCcuId_t counter);
hcommCcuResult_t hcommCcuCascCntWait(hcommCcuId_t counter, hcommCcuOperand_t total);
hcommCcuResult_t hcommCcuCascCntClear(hcommCcuId_t counter);

/* ---- Transfers and reductions ----
 * They are asynchronous. Until a wait has covered one, its operands must be left alone. */

typedef struct {
  hcommCcuOperand_t bytes;
  hcommCcuId_t event; /* Gets `mask` when it is done. */
  uint16_t mask;
} hcommCcuTransfer_t;

/* Copies `transfer.bytes`. At most one side may be a peer's. */
hcommCcuResult_t hcommCcuCopy(hcommCcuPlace_t to, hcommCcuPlace_t from,
                              hcommCcuTransfer_t transfer);

/* A copy to a peer, which then adds `amount` to the counter that Variable `counterName` names. */
hcommCcuResult_t hcommCcuCopyAndCount(hcommCcuPlace_t to, hcommCcuPlace_t from,
                                      hcommCcuTransfer_t transfer, hcommCcuId_t counterName,
                                      uint64_t amount);

/* to = to op from, in memory, of which at most one side is a peer's. It is atomic for each element
 * among the communicator's reductions. hcommAvg gives the mean of the two. */
hcommCcuResult_t hcommCcuReduce(hcommCcuPlace_t to, hcommCcuPlace_t from,
                                hcommCcuTransfer_t transfer, hcommDataType_t type, hcommRedOp_t op);

/* Folds 2 to 8 consecutive buffers of one Array, in order, into the first, and rounds once. */
hcommCcuResult_t hcommCcuReduceBuffers(const hcommCcuId_t* buffers, size_t count,
                                       hcommCcuTransfer_t transfer, hcommDataType_t type,
                                       hcommRedOp_t op);

/* ---- Control ----
 * Each Begin opens a block, up to the matching hcommCcuEnd. */

typedef enum HCOMM_DETAIL_ENUM_BASE {
  HCOMM_CCU_EQ = 0,
  HCOMM_CCU_NE = 1,
  HCOMM_CCU_LT = 2,
  HCOMM_CCU_GE = 3,
  HCOMM_CCU_GT = 4,
  HCOMM_CCU_LE = 5,
  HCOMM_CCU_COMPARISON_FORCE32 = INT32_MAX
} hcommCcuComparison_t;

typedef struct {
  hcommCcuOperand_t left;
  hcommCcuComparison_t comparison; /* Unsigned. */
  hcommCcuOperand_t right;
} hcommCcuCondition_t;

/* Closes the innermost open block. */
hcommCcuResult_t hcommCcuEnd(void);

/* An if runs only when its condition holds. An else must come straight after the end of one. */
hcommCcuResult_t hcommCcuBeginIf(hcommCcuCondition_t condition);
hcommCcuResult_t hcommCcuBeginElse(void);

/* A while repeats until a test, directly inside it, fails. A do must be followed by a while, and
 * becomes the first part of it. */
hcommCcuResult_t hcommCcuBeginWhile(void);
hcommCcuResult_t hcommCcuTest(hcommCcuCondition_t condition);
hcommCcuResult_t hcommCcuBeginDo(void);

/* A Func is emitted once, and runs only when it is called. It may call others, but not itself. */
hcommCcuResult_t hcommCcuBeginFunc(hcommCcuId_t* func);
hcommCcuResult_t hcommCcuCallFunc(hcommCcuId_t func);

/* ---- Loops ----
 * A Loop holds transfers, reductions, event waits and arithmetic, and only a group runs it. A group
 * of T loops adds C copies of each from index F on. Copy c, in iteration i, has its addresses moved
 * by c * addrOffset + i * stride, and its buffers and events by c times their offsets. Instances
 * are unordered, and `maxLoopNum`, from 1 to 128, bounds their number. */

typedef struct {
  uint64_t addrOffset; /* The stride, below 2^32. */
  uint64_t iterNum;    /* Below 8192. */
} hcommCcuLoopConfig_t;

typedef struct {
  uint64_t cloneNum;        /* C */
  uint64_t cloneLoopOffset; /* F */
  uint64_t addrOffset;      /* Below 2^32. */
  uint64_t ccuBufferOffset;
  uint64_t eventOffset;
} hcommCcuLoopGroupConfig_t;

/* Open a Loop, and run a group of them, in the forms that are fixed at registration. */
hcommCcuResult_t hcommCcuBeginLoop(hcommCcuLoopConfig_t config, hcommCcuId_t* loop);
hcommCcuResult_t hcommCcuLoopGroup(hcommCcuLoopGroupConfig_t config, uint32_t maxLoopNum,
                                   const hcommCcuId_t* loops, size_t count);

/* The forms that read packed Variables as the group starts. It runs the first T of its loops.
 *   loopCfg      12:0 iterations, 44:13 stride
 *   parallelCfg  47:41 T, 54:48 F, 61:55 C
 *   offsetCfg    9:0 event offset, 20:10 buffer offset, 52:21 address offset */
hcommCcuResult_t hcommCcuBeginPackedLoop(hcommCcuId_t loopCfg, hcommCcuId_t* loop);
hcommCcuResult_t hcommCcuPackedLoopGroup(hcommCcuId_t parallelCfg, hcommCcuId_t offsetCfg,
                                         uint32_t maxLoopNum, const hcommCcuId_t* loops,
                                         size_t count);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
