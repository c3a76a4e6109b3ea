/* Prints "RANK/SIZE=SUM", where each rank adds the number in its argument, or the error. */
#include <hcomm/hcomm.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  const int own = argc > 1 ? atoi(argv[1]) : 1;
  int rank = 0;
  int ranks = 0;
  int sum = 0;
  hcommComm_t comm = NULL;
  if (hcommCommInitFromEnv(&comm) || hcommCommUserRank(comm, &rank) ||
      hcommCommCount(comm, &ranks) ||
      hcommAllReduce(&own, &sum, 1, hcommInt, hcommSum, comm, NULL)) {
    /* A failing status would make the launcher end the other ranks before they have printed. */
    printf("error: %s\n", hcommGetLastError(NULL));
    return 0;
  }
  printf("%d/%d=%d\n", rank, ranks, sum);
  return hcommCommDestroy(comm);
}
