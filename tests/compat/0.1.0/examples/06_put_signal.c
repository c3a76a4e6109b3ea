/* Writes straight into the next rank's memory, and signals that the data is there.
 *
 *   build/hcomm-run -n 4 build/examples/06_put_signal */
#include <hcomm/hcomm.h>
#include <stdio.h>

#include "check.h"

#define TEXT_BYTES 64

int main(void) {
  hcommComm_t comm;
  int rank;
  int ranks;
  CHECK(hcommCommInitFromEnv(&comm));
  CHECK(hcommCommUserRank(comm, &rank));
  CHECK(hcommCommCount(comm, &ranks));

  void* inbox;
  hcommWindow_t window;
  CHECK(hcommMemAlloc(&inbox, TEXT_BYTES));
  CHECK(hcommCommWindowRegister(comm, inbox, TEXT_BYTES, &window, HCOMM_WIN_COLL_SYMMETRIC));

  /* A put does not wait for its target. To put here again, first get a signal back that the inbox
   * has been read. */
  char text[TEXT_BYTES] = {0};
  snprintf(text, sizeof text, "hello from rank %d", rank);
  CHECK(hcommPutSignal(text, sizeof text, hcommChar, (rank + 1) % ranks, window, /*offset=*/0,
                       /*sigIdx=*/0, /*ctx=*/0, /*flags=*/0, comm, NULL));

  hcommWaitSignalDesc_t arrival = {.opCnt = 1, .peer = (rank + ranks - 1) % ranks};
  CHECK(hcommWaitSignal(1, &arrival, comm, NULL));
  printf("rank %d got '%s'\n", rank, (const char*)inbox);

  CHECK(hcommCommWindowDeregister(comm, window));
  CHECK(hcommMemFree(inbox));
  CHECK(hcommCommDestroy(comm));
  return 0;
}
