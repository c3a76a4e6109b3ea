/* A plain MPI program, which knows nothing of hcomm. It writes down every result, for comparing a
 * run with the layer to one without, and what the layer's report should say. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof(array)[0]))
#define MOST_RANKS 8
#define EAGER_BYTES 256 /* A Bcast or Reduce of no more than this stays with MPI. */

enum Collective {
  kAllreduce,
  kAllgather,
  kReduceScatter,
  kReduceScatterBlock,
  kAlltoall,
  kAlltoallv,
  kBcast,
  kReduce,
  kBarrier,
  kCollectives
};

int rankIn(MPI_Comm comm);
int sizeOf(MPI_Comm comm);

/* Bytes that differ with the rank and from call to call. The caller frees them. */
char* noise(size_t bytes);

/* Writes down a digest of the bytes. */
void record(const char* what, int which, const void* start, size_t bytes);

/* Notes a call that has been made, and whether the layer should have taken it. Any thread may. */
void called(enum Collective collective, bool taken);

/* Notes that the layer should have made, and freed, that many communicators. */
void lived(int made, int freed);

void testReductions(MPI_Comm comm, bool taken);
void testEveryOperator(void);
void testMoves(MPI_Comm comm, bool taken);
void testDatatypes(void);
void testBuffers(void);
void testCommunicators(void);
void testLifetimes(void);
void testLeavingEarly(void);
void testProgress(void);
void testThreads(void);
void testHugeTypes(void);
