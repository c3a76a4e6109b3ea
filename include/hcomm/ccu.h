/* The CCU's control plane: resources, channels, tokens, and registering and launching kernels.
 * Valid as C99 and as C++. Kernels are written with <hcomm/ccu.hpp>, or <hcomm/ccu_record.h> in C.
 *
 * Everything belongs to a communicator, which gives it its settings, its timeout and its errors,
 * and frees what is left when it is destroyed. No call is collective. hcommGetLastError(NULL)
 * explains any failure.
 */
#ifndef HCOMM_CCU_H
#define HCOMM_CCU_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */

#include <hcomm/hcomm.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef enum HCOMM_DETAIL_ENUM_BASE {
  HCOMM_CCU_SUCCESS = 0,
  HCOMM_CCU_E_PARA = 1,        /* An argument is out of range, or at odds with another. */
  HCOMM_CCU_E_PTR = 2,         /* A pointer or handle is NULL, or nothing is being recorded. */
  HCOMM_CCU_E_NOT_FOUND = 3,   /* A handle, id or token is unknown or stale. */
  HCOMM_CCU_E_UNAVAIL = 4,     /* A resource is short. */
  HCOMM_CCU_E_NOT_SUPPORT = 5, /* A Loop, or this generation, cannot do that. */
  HCOMM_CCU_E_INTERNAL = 6,    /* Calls came in an impossible order or nesting. */
  HCOMM_CCU_E_SYSTEM = 7,      /* The operating system refused something. */
  /* These three fail the communicator. A stream reports them as hcommInvalidUsage,
   * hcommRemoteError and hcommTimeout. */
  HCOMM_CCU_E_RUNTIME = 8,  /* A kernel faulted, or the communicator was aborted or misused. */
  HCOMM_CCU_E_REMOTE = 9,   /* A peer died, left, aborted or failed. */
  HCOMM_CCU_E_TIMEOUT = 10, /* A launch outlasted the communicator's timeout. */
  HCOMM_CCU_RESULT_FORCE32 = INT32_MAX
} hcommCcuResult_t;

/* A fixed description of a result. */
const char* hcommCcuGetErrorString(hcommCcuResult_t result);

typedef struct hcommCcuIns* hcommCcuIns_t;
typedef struct hcommCcuKernel* hcommCcuKernel_t;
typedef struct hcommCcuChannel* hcommCcuChannel_t;

/* ---- Channels and tokens ---- */

#define HCOMM_CCU_DIES 2
#define HCOMM_CCU_CHANNEL_TAGS 32

/* Takes this rank's end of the link to `peer`, which may be this rank, on die 0 or 1. The peer
 * takes its end with the same tag, on either die, at any time. A rank can hold each end only once.
 * The communicator must be on one host. */
hcommCcuResult_t hcommCcuChannelAcquire(hcommComm_t comm, int peer, int tag, int die,
                                        hcommCcuChannel_t* channel);

/* Frees the handle. The end stays taken until the kernels that use it are gone. */
hcommCcuResult_t hcommCcuChannelRelease(hcommCcuChannel_t channel);

/* Lets the communicator's kernels that know `token`, on any rank, read and write the range. Peers
 * reach it by address if it lies in a window that is already registered, and otherwise through
 * process_vm_readv and process_vm_writev. Asking again for a range gives the same token, which then
 * lasts until it has been released as often. A rank can hold 1024. */
hcommCcuResult_t hcommCcuGetMemToken(hcommComm_t comm, const void* ptr, size_t bytes,
                                     uint64_t* token);

/* Gives a token back, which must come before the memory is freed. The last release returns once no
 * transfer is using the token, and any later transfer with it is a fault. */
hcommCcuResult_t hcommCcuReleaseMemToken(hcommComm_t comm, uint64_t token);

/* ---- Resources ---- */

#define HCOMM_CCU_ANY_DIE (-1)

/* Amounts of one die's resources. Start from HCOMM_CCU_RES_DESC_INITIALIZER. */
typedef struct {
  size_t size; /* sizeof this struct */
  int die;     /* 0, 1 or HCOMM_CCU_ANY_DIE */
  uint32_t instructions;
  uint32_t variables;
  uint32_t addresses;
  uint32_t events;
  uint32_t buffers;
  uint32_t loopEngines;
  uint32_t missions;
  uint32_t cascCounters;
  uint32_t channels; /* hcommCcuInsCreate ignores this: channels come from the communicator. */
} hcommCcuResDesc_t;

#define HCOMM_CCU_RES_DESC_INITIALIZER \
  { sizeof(hcommCcuResDesc_t), HCOMM_CCU_ANY_DIE, 0, 0, 0, 0, 0, 0, 0, 0, 0 }

/* A kernel's function. It is run to be recorded, so whatever it reads from `arg` becomes a
 * constant. It may use the language, channels and tokens, but no instance or kernel. */
typedef void (*hcommCcuKernelFn_t)(const void* arg);

/* A dry run: records the function, counts what it needs, and takes nothing. The die is that of its
 * channels, or HCOMM_CCU_ANY_DIE if it has none. `arg` may be NULL. */
hcommCcuResult_t hcommCcuKernelQueryResReq(hcommComm_t comm, hcommCcuKernelFn_t function,
                                           const void* arg, hcommCcuResDesc_t* needs);

/* The longest free run of consecutive ids of each resource, on die 0 or 1. */
hcommCcuResult_t hcommCcuQueryRemainResDesc(hcommComm_t comm, int die,
                                            hcommCcuResDesc_t* remaining);

/* Makes an instance, which takes all that the descriptors ask for or nothing. Those with the same
 * `die` add up to one run of each resource, rounded up to the unit in which it is granted. */
hcommCcuResult_t hcommCcuInsCreate(hcommComm_t comm, const hcommCcuResDesc_t* descs, size_t count,
                                   hcommCcuIns_t* ins);

/* Waits for the launches of the instance's kernels, and frees it with them. */
hcommCcuResult_t hcommCcuInsDestroy(hcommCcuIns_t ins);

/* ---- Kernels ---- */

/* Opens a round of registration. An instance can have any number, one after the other. */
hcommCcuResult_t hcommCcuKernelRegisterStart(hcommCcuIns_t ins);

/* Records a kernel, and sets its resources aside from the instance's. A failure ends the round,
 * and discards all of the round's kernels; those of earlier rounds stay. `arg` may be NULL. */
hcommCcuResult_t hcommCcuKernelRegister(hcommCcuIns_t ins, const char* name,
                                        hcommCcuKernelFn_t function, const void* arg,
                                        hcommCcuKernel_t* kernel);

/* Translates and loads the round's kernels, which can then be launched. */
hcommCcuResult_t hcommCcuKernelRegisterEnd(hcommCcuIns_t ins);

/* The highest id that the kernel gave to LoadArg, plus one. */
hcommCcuResult_t hcommCcuGetTaskArgsNum(hcommCcuKernel_t kernel, size_t* count);

/* Queues the kernel with a copy of exactly that many arguments. With a NULL stream it returns once
 * the kernel has ended. One kernel's launches run in the order issued, on whichever streams, and
 * apart from the communicator's other work. Groups and graphs can hold launches. */
hcommCcuResult_t hcommCcuKernelLaunch(hcommCcuKernel_t kernel, const uint64_t* args, size_t count,
                                      hcommStream_t stream);

/* Both write a loaded kernel's microcode as text, with its tokens hidden. Like snprintf, they cut
 * it to fit `capacity` with its NUL, and set `length` to the whole length. `text` may be NULL if
 * `capacity` is 0. The second is for the built-in kernel of the latest collective that ran on the
 * CCU, and waits for those that are queued. */
hcommCcuResult_t hcommCcuKernelDisassemble(hcommCcuKernel_t kernel, char* text, size_t capacity,
                                           size_t* length);
hcommCcuResult_t hcommCcuBuiltinDisassemble(hcommComm_t comm, char* text, size_t capacity,
                                            size_t* length);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
