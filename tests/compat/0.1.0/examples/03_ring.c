/* Every rank sends to the next and receives from the one before.
 *
 *   build/hcomm-run -n 4 build/examples/03_ring */
#include <hcomm/hcomm.h>
#include <stdio.h>

#include "check.h"

#define COUNT ((size_t)1 << 20)

static int outgoing[COUNT];
static int incoming[COUNT];

int main(void) {
  hcommComm_t comm;
  int rank;
  int ranks;
  CHECK(hcommCommInitFromEnv(&comm));
  CHECK(hcommCommUserRank(comm, &rank));
  CHECK(hcommCommCount(comm, &ranks));

  for (size_t i = 0; i < COUNT; ++i) outgoing[i] = rank;

  /* A large send waits for its receive, so without the group every rank would wait in hcommSend. */
  CHECK(hcommGroupStart());
  CHECK(hcommSend(outgoing, COUNT, hcommInt32, (rank + 1) % ranks, comm, NULL));
  CHECK(hcommRecv(incoming, COUNT, hcommInt32, (rank + ranks - 1) % ranks, comm, NULL));
  CHECK(hcommGroupEnd());
  printf("rank %d heard from rank %d\n", rank, incoming[COUNT - 1]);

  CHECK(hcommCommDestroy(comm));
  return 0;
}
