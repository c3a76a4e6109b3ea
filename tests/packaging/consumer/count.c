/* A user's program: counts the ranks with an AllReduce. */
#include <hcomm/hcomm.h>
#include <stdio.h>

int main(void) {
  hcommComm_t comm;
  int one = 1;
  int ranks = 0;
  if (hcommCommInitFromEnv(&comm) ||
      hcommAllReduce(&one, &ranks, 1, hcommInt, hcommSum, comm, NULL)) {
    fprintf(stderr, "%s\n", hcommGetLastError(NULL));
    return 1;
  }
  printf("counted %d\n", ranks);
  return hcommCommDestroy(comm);
}
