/* One thread is four ranks, as one thread may drive four GPUs. It needs no launcher.
 *
 *   build/examples/07_one_thread */
#include <hcomm/hcomm.h>
#include <stdio.h>

#include "check.h"

#define RANKS 4

int main(void) {
  hcommComm_t comms[RANKS];
  CHECK(hcommCommInitAll(comms, RANKS, NULL));

  /* Outside a group, rank 0's call would wait for calls that this thread has yet to make. */
  int values[RANKS];
  CHECK(hcommGroupStart());
  for (int rank = 0; rank < RANKS; ++rank) {
    values[rank] = rank + 1;
    CHECK(
        hcommAllReduce(&values[rank], &values[rank], 1, hcommInt32, hcommProd, comms[rank], NULL));
  }
  CHECK(hcommGroupEnd());

  for (int rank = 0; rank < RANKS; ++rank) {
    printf("rank %d: the product is %d\n", rank, values[rank]);
    CHECK(hcommCommDestroy(comms[rank]));
  }
  return 0;
}
