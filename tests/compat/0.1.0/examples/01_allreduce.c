/* Sums one number from every rank.
 *
 *   build/hcomm-run -n 4 build/examples/01_allreduce
 *
 * The same program starts under Open MPI's or MPICH's mpirun, without being linked to MPI. */
#include <hcomm/hcomm.h>
#include <stdio.h>

#include "check.h"

int main(void) {
  hcommComm_t comm;
  int rank;
  int ranks;
  CHECK(hcommCommInitFromEnv(&comm));
  CHECK(hcommCommUserRank(comm, &rank));
  CHECK(hcommCommCount(comm, &ranks));

  const float mine = (float)rank + 1;
  float sum;
  CHECK(hcommAllReduce(&mine, &sum, 1, hcommFloat32, hcommSum, comm, NULL));
  printf("rank %d of %d: the sum is %g\n", rank, ranks, sum);

  CHECK(hcommCommDestroy(comm));
  return 0;
}
