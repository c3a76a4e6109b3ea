/* What happens with the layer when hcomm can't be had, or fails. It is linked, not preloaded. */
#include <hcomm/progress.h>
#include <mpi.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "expect.h"

static int rank, handled;

static void countError(MPI_Comm* comm, int* code, ...) {
  (void)comm, (void)code;
  ++handled;
}

static MPI_Comm fresh(void) {
  MPI_Comm comm;
  MPI_Errhandler handler;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_create_errhandler(countError, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  handled = 0;
  return comm;
}

static void expectServedBy(bool hcomm) {
  MPI_Comm comm = fresh();
  EXPECT(sums(comm) && sums(comm));
  EXPECT((segments() != 0) == hcomm);
  MPI_Comm_free(&comm);
  EXPECT(segments() == 0);
}

static void expectFallbackIfOneSets(const char* variable, const char* value) {
  if (rank == 1) setenv(variable, value, 1);
  expectServedBy(false);
  unsetenv(variable);
}

static void expectFailure(int code, const char* words) {
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0, kind = 0;
  EXPECT(code != MPI_SUCCESS && handled == 1);
  MPI_Error_class(code, &kind);
  MPI_Error_string(code, text, &length);
  expect(strstr(text, words) != NULL, text, __LINE__);
  EXPECT(kind != MPI_SUCCESS);
  handled = 0;
}

static void testMismatchFailsEveryLaterCall(void) {
  int values[2] = {0};
  MPI_Comm comm = fresh();
  expectFailure(MPI_Allreduce(MPI_IN_PLACE, values, rank + 1, MPI_INT, MPI_SUM, comm), "AllReduce");
  expectFailure(MPI_Barrier(comm), "AllReduce");
  MPI_Comm_free(&comm);
}

static void testTimeoutIsObeyed(void) {
  setenv("HCOMM_TIMEOUT", "1", 1);
  MPI_Comm comm = fresh();
  EXPECT(sums(comm));
  if (rank == 0) expectFailure(MPI_Barrier(comm), "HCOMM_TIMEOUT");
  PMPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm_free(&comm);
  unsetenv("HCOMM_TIMEOUT");
}

/* Rank 1 sends one byte over and over, and has no room to pack that. */
static void testWantOfMemoryReachesThePeer(void) {
  enum { kBytes = 1 << 30 };
  char* memory = malloc(rank == 0 ? kBytes : 1);
  MPI_Datatype repeated;
  MPI_Type_create_resized(MPI_BYTE, 0, 0, &repeated);
  MPI_Type_commit(&repeated);
  setenv("HCOMM_MPI_MAX_WAIT", "60", 1);
  MPI_Comm comm = fresh();
  EXPECT(sums(comm));
  struct rlimit usual;
  getrlimit(RLIMIT_DATA, &usual);
  if (rank == 1) setrlimit(RLIMIT_DATA, &(struct rlimit){kBytes, usual.rlim_max});
  expectFailure(MPI_Bcast(memory, kBytes, rank == 0 ? MPI_BYTE : repeated, 1, comm),
                rank == 0 ? "rank 1 aborted" : "memory");
  setrlimit(RLIMIT_DATA, &usual);
  MPI_Comm_free(&comm);
  MPI_Type_free(&repeated);
  free(memory);
}

static int doNothing(void* data) { return data == NULL; }

static void testOwnHookSurvives(void) {
  hcommProgressHook_t hook = {doNothing, &hook};
  hcommThreadExchangeProgressHook(&hook);
  expectServedBy(true);
  hcommThreadExchangeProgressHook(&hook);
  EXPECT(hook.poll == doNothing && hook.data == &hook);
}

/* Rank 1's bad setting keeps it away, and rank 0 finds out only by waiting. That happens once. */
static void testAbsentRank(void) {
  setenv("HCOMM_TIMEOUT", "0.2", 1);
  expectFallbackIfOneSets("HCOMM_ALGO", "no such thing");
  unsetenv("HCOMM_TIMEOUT");
  expectServedBy(false);
}

/* MPI still reaches a rank that has moved, through the memory that they share. */
static bool testElsewhere(int kind) {
  expectServedBy(true);
  int moved =
      rank == 0 || (unshare(kind) == 0 && (kind != CLONE_NEWUTS || sethostname("other", 5) == 0));
  PMPI_Allreduce(MPI_IN_PLACE, &moved, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (moved) expectServedBy(false);
  return moved;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  bool ran = true;
  if (argc > 1) {
    ran = testElsewhere(strcmp(argv[1], "host") == 0 ? CLONE_NEWUTS : CLONE_NEWNET);
  } else {
    expectFallbackIfOneSets("HCOMM_BUFFSIZE", "64K");
    expectFallbackIfOneSets("HCOMM_TIMEOUT", "soon");
    expectFallbackIfOneSets("HCOMM_MPI_MAX_WAIT", "-1");
    testOwnHookSurvives();
    testMismatchFailsEveryLaterCall();
    testTimeoutIsObeyed();
    testWantOfMemoryReachesThePeer();
    testAbsentRank();
  }
  EXPECT(MPI_Finalize() == MPI_SUCCESS);
  if (!ran) puts("skipped: namespaces are not permitted");
  return ran ? 0 : kSkipped;
}
