/* Keeps another library's communication moving while a thread waits in hcomm. Valid as C99 and
 * as C++. */
#ifndef HCOMM_PROGRESS_H
#define HCOMM_PROGRESS_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */

#include <hcomm/hcomm.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* `poll` must not block, throw or call hcomm. If it returns 0, a long wait naps for about 100
 * microseconds before it polls again. Otherwise the wait only yields its core. */
typedef struct {
  int (*poll)(void* data); /* NULL for no hook */
  void* data;
} hcommProgressHook_t;

/* Swaps `*hook` with the calling thread's hook, so that a second call puts the first one back. A
 * thread starts with none. The hook is polled on that thread alone, whenever one of its calls has
 * waited more than a few microseconds for another rank or for a stream. A wait for ranks to join
 * always naps, for up to a millisecond. */
hcommResult_t hcommThreadExchangeProgressHook(hcommProgressHook_t* hook);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
