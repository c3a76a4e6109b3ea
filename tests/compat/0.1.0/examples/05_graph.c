/* Captures many small reductions once, launches them, and launches them again on other buffers.
 *
 *   build/hcomm-run -n 4 build/examples/05_graph */
#include <hcomm/hcomm.h>
#include <stdio.h>

#include "check.h"

#define CALLS 32

int main(void) {
  hcommComm_t comm;
  hcommStream_t stream;
  int rank;
  CHECK(hcommCommInitFromEnv(&comm));
  CHECK(hcommCommUserRank(comm, &rank));
  CHECK(hcommStreamCreate(&stream));

  int first[CALLS];
  int second[CALLS];
  hcommGraph_t graph;
  CHECK(hcommStreamBeginCapture(stream));
  for (int i = 0; i < CALLS; ++i) {
    CHECK(hcommAllReduce(&first[i], &first[i], 1, hcommInt32, hcommSum, comm, stream));
  }
  CHECK(hcommStreamEndCapture(stream, &graph));

  /* Capturing recorded the addresses and read nothing, so the data may come later. */
  for (int i = 0; i < CALLS; ++i) {
    first[i] = 1;
    second[i] = 100;
  }
  CHECK(hcommGraphLaunch(graph, stream));

  /* One range moves all 32 buffers. The launch that is already queued keeps the old ones. */
  const hcommRebinding_t move = {.from = first, .to = second, .bytes = sizeof first};
  CHECK(hcommGraphRebind(graph, &move, 1));
  CHECK(hcommGraphLaunch(graph, stream));

  CHECK(hcommStreamSynchronize(stream));
  printf("rank %d: first %d, then %d\n", rank, first[CALLS - 1], second[CALLS - 1]);

  CHECK(hcommGraphDestroy(graph));
  CHECK(hcommStreamDestroy(stream));
  CHECK(hcommCommDestroy(comm));
  return 0;
}
