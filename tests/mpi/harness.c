#include "harness.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE* results;
static pthread_mutex_t tallying = PTHREAD_MUTEX_INITIALIZER;
static int takenCalls[kCollectives], allCalls[kCollectives], communicatorsMade, communicatorsFreed;

int rankIn(MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

int sizeOf(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

char* noise(size_t bytes) {
  static uint64_t state;
  state += rankIn(MPI_COMM_WORLD) + 1;
  char* start = malloc(bytes + 1);
  for (size_t index = 0; index < bytes; ++index) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    start[index] = (char)(state >> 56);
  }
  return start;
}

void record(const char* what, int which, const void* start, size_t bytes) {
  uint64_t digest = 14695981039346656037U;
  for (size_t index = 0; index < bytes; ++index) {
    digest = (digest ^ ((const unsigned char*)start)[index]) * 1099511628211U;
  }
  fprintf(results, "%s %d, %zu bytes: %016" PRIx64 "\n", what, which, bytes, digest);
}

void called(enum Collective collective, bool taken) {
  pthread_mutex_lock(&tallying);
  ++allCalls[collective];
  takenCalls[collective] += taken;
  pthread_mutex_unlock(&tallying);
}

void lived(int made, int freed) {
  communicatorsMade += made;
  communicatorsFreed += freed;
}

static void printExpectedReport(FILE* file, int rank) {
  static const char* const names[kCollectives] = {
      "Allreduce", "Allgather", "Reduce_scatter", "Reduce_scatter_block", "Alltoall", "Alltoallv",
      "Bcast",     "Reduce",    "Barrier"};
  int taken = 0, all = 0;
  for (int each = 0; each < kCollectives; ++each) {
    taken += takenCalls[each];
    all += allCalls[each];
  }
  fprintf(file, "hcomm-mpi: rank %d: took %d of %d calls", rank, taken, all);
  const char* separator = " (";
  for (int each = 0; each < kCollectives; ++each) {
    if (allCalls[each] == 0) continue;
    fprintf(file, "%s%s %d/%d", separator, names[each], takenCalls[each], allCalls[each]);
    separator = ", ";
  }
  fprintf(file, "); communicators: %d made, %d freed\n", communicatorsMade, communicatorsFreed);
}

static FILE* create(const char* name, int rank) {
  char path[32];
  snprintf(path, sizeof path, "%s.%d", name, rank);
  FILE* file = fopen(path, "w");
  if (file == NULL) MPI_Abort(MPI_COMM_WORLD, 1);
  return file;
}

/* MPI_Finalize calls this, and libraries that clean up there do call collectives. */
static int atFinalize(MPI_Comm comm, int key, void* value, void* extra) {
  (void)comm, (void)key, (void)value, (void)extra;
  int sum = rankIn(MPI_COMM_WORLD) + 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  called(kAllreduce, true);
  record("in MPI_Finalize", 0, &sum, sizeof sum);
  return MPI_SUCCESS;
}

int main(int argc, char** argv) {
  const char* part = argc > 1 ? argv[1] : "";
  int level = strcmp(part, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  MPI_Init_thread(&argc, &argv, level, &level);
  const int rank = rankIn(MPI_COMM_WORLD);
  if (sizeOf(MPI_COMM_WORLD) < 2 || sizeOf(MPI_COMM_WORLD) > MOST_RANKS) {
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  results = create("results", rank);
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, atFinalize, &key, NULL);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  lived(1, 0);

  if (strcmp(part, "calls") == 0) {
    testReductions(MPI_COMM_WORLD, true);
    testEveryOperator();
    testMoves(MPI_COMM_WORLD, true);
    testDatatypes();
    testBuffers();
    testProgress();
  } else if (strcmp(part, "communicators") == 0) {
    testCommunicators();
  } else if (strcmp(part, "lifetimes") == 0) {
    testLifetimes();
  } else if (strcmp(part, "early") == 0) {
    testLeavingEarly();
  } else if (strcmp(part, "threads") == 0 && level == MPI_THREAD_MULTIPLE) {
    testThreads();
  } else if (strcmp(part, "huge") == 0) {
    testHugeTypes();
  } else {
    MPI_Abort(MPI_COMM_WORLD, 2);
  }

  MPI_Finalize();
  FILE* expected = create("expected", rank);
  printExpectedReport(expected, rank);
  return fclose(expected) != 0 || fclose(results) != 0;
}
