/* Averages each layer's gradients in the background while the next layer's are computed.
 *
 *   build/hcomm-run -n 4 build/examples/04_overlap */
#include <hcomm/hcomm.h>
#include <stdio.h>

#include "check.h"

#define LAYERS 4
#define COUNT ((size_t)1 << 18)

static float gradients[LAYERS][COUNT];

static void computeGradients(int layer, int rank) {
  for (size_t i = 0; i < COUNT; ++i) gradients[layer][i] = (float)(layer * rank);
}

int main(void) {
  hcommComm_t comm;
  hcommStream_t stream;
  int rank;
  CHECK(hcommCommInitFromEnv(&comm));
  CHECK(hcommCommUserRank(comm, &rank));
  CHECK(hcommStreamCreate(&stream));

  hcommEvent_t averaged[LAYERS];
  for (int layer = 0; layer < LAYERS; ++layer) {
    computeGradients(layer, rank);
    CHECK(hcommAllReduce(gradients[layer], gradients[layer], COUNT, hcommFloat32, hcommAvg, comm,
                         stream));
    CHECK(hcommEventCreate(&averaged[layer]));
    CHECK(hcommEventRecord(averaged[layer], stream));
  }

  /* An event lets us use one layer without waiting for those behind it. */
  float total = 0;
  for (int layer = 0; layer < LAYERS; ++layer) {
    CHECK(hcommEventSynchronize(averaged[layer]));
    total += gradients[layer][COUNT - 1];
  }

  float milliseconds;
  CHECK(hcommEventElapsedTime(&milliseconds, averaged[0], averaged[LAYERS - 1]));
  printf("rank %d: the averages add up to %g, and the last came %.2f ms after the first\n", rank,
         total, milliseconds);

  for (int layer = 0; layer < LAYERS; ++layer) CHECK(hcommEventDestroy(averaged[layer]));
  CHECK(hcommStreamDestroy(stream));
  CHECK(hcommCommDestroy(comm));
  return 0;
}
