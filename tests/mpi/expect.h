/* Checks for the programs that are linked to the layer. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

enum { kSkipped = 77 }; /* As an exit status. */

static inline void expect(bool holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: expected %s\n", line, text);
  abort();
}

/* Whether an Allreduce on two ranks is right. */
static inline bool sums(MPI_Comm comm) {
  int sum = 0;
  MPI_Comm_rank(comm, &sum);
  ++sum;
  return MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS && sum == 3;
}

static inline int mappingsOf(const char* name) {
  int count = 0;
  char line[512];
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) count += strstr(line, name) != NULL;
  fclose(maps);
  return count;
}

/* Each of hcomm's communicators maps a segment. */
static inline int segments(void) { return mappingsOf("memfd:hcomm"); }
