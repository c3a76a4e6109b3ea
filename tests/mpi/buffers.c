/* Buffers that MPI accepts, and that hcomm would refuse or must take care with. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "harness.h"

/* Only one rank's are out of line, so the others must not be left waiting by its refusal. */
static void reduceMisaligned(void) {
  enum { kCount = 50 };
  const int rank = rankIn(MPI_COMM_WORLD), shift = rank == 1;
  int values[kCount];
  for (int index = 0; index < kCount; ++index) values[index] = index * (rank + 1);
  char *send = noise(sizeof values + 1), *recv = noise(sizeof values + 1);
  memcpy(send + shift, values, sizeof values);
  MPI_Allreduce(send + shift, recv + shift, kCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  called(kAllreduce, true);
  record("misaligned", 0, recv, sizeof values + 1);
  free(send);
  free(recv);
}

/* Rank 0 sends the even ints of one array and receives the odd ones, and every peer gets the same.
 */
static void exchangeInterleaved(void) {
  enum { kCount = 9 };
  const bool woven = rankIn(MPI_COMM_WORLD) == 0;
  const int size = sizeOf(MPI_COMM_WORLD);
  int counts[MOST_RANKS], starts[MOST_RANKS], zeros[MOST_RANKS] = {0};
  for (int peer = 0; peer < size; ++peer) counts[peer] = kCount, starts[peer] = peer * kCount;
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  MPI_Datatype type = woven ? spaced : MPI_INT;
  const size_t bytes = sizeof(int[2 * kCount]) * size;
  char *send = noise(bytes), *recv = send + (woven ? sizeof(int) : bytes / 2);
  MPI_Alltoallv(send, counts, zeros, type, recv, counts, starts, type, MPI_COMM_WORLD);
  called(kAlltoallv, true);
  record("interleaved", 0, send, bytes);
  MPI_Type_free(&spaced);
  free(send);
}

/* Rank 0 takes no part, and has no buffer to send from. */
static void exchangeWithoutOne(void) {
  const int rank = rankIn(MPI_COMM_WORLD);
  int counts[MOST_RANKS], starts[MOST_RANKS], send[MOST_RANKS], recv[MOST_RANKS] = {0};
  for (int peer = 0; peer < MOST_RANKS; ++peer) {
    counts[peer] = rank != 0 && peer != 0;
    starts[peer] = peer;
    send[peer] = 10 * rank + peer;
  }
  MPI_Alltoallv(rank == 0 ? NULL : send, counts, starts, MPI_INT, recv, counts, starts, MPI_INT,
                MPI_COMM_WORLD);
  called(kAlltoallv, true);
  record("without one", 0, recv, sizeof recv);
}

static void broadcastFromReadOnly(size_t bytes) {
  char* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(memory, rankIn(MPI_COMM_WORLD) + 1, bytes);
  if (rankIn(MPI_COMM_WORLD) == 0) mprotect(memory, bytes, PROT_READ);
  MPI_Bcast(memory, (int)bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
  called(kBcast, true);
  record("read-only", 0, memory, bytes);
  munmap(memory, bytes);
}

/* One rank makes mistakes, is told as MPI would tell it, and then joins the others after all. */
static void retryAfterMistakes(void) {
  int value = rankIn(MPI_COMM_WORLD), block[100] = {0};
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (value == 1) {
    int codes[] = {MPI_Bcast(block, -1, MPI_INT, 0, MPI_COMM_WORLD),
                   MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_FLOAT, MPI_BAND, MPI_COMM_WORLD),
                   MPI_Bcast(block, LENGTH(block), MPI_INT, MOST_RANKS, MPI_COMM_WORLD),
                   MPI_Bcast(block, LENGTH(block), MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD),
                   MPI_Barrier(MPI_COMM_NULL)};
    const enum Collective calls[] = {kBcast, kAllreduce, kBcast, kBcast, kBarrier};
    for (int each = 0; each < LENGTH(codes); ++each) {
      called(calls[each], false);
      MPI_Error_class(codes[each], &codes[each]);
    }
    record("error classes", 0, codes, sizeof codes);
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  called(kAllreduce, true);
  record("after mistakes", 0, &value, sizeof value);
}

/* One rank makes MPI 4's large-count calls while the others make the usual ones. */
static void mixWidths(void) {
#if MPI_VERSION >= 4
  const int rank = rankIn(MPI_COMM_WORLD);
  int counts[MOST_RANKS], starts[MOST_RANKS], send[MOST_RANKS], recv[MOST_RANKS] = {0};
  MPI_Count wideCounts[MOST_RANKS];
  MPI_Aint wideStarts[MOST_RANKS];
  for (int peer = 0; peer < MOST_RANKS; ++peer) {
    wideCounts[peer] = counts[peer] = 1;
    wideStarts[peer] = starts[peer] = MOST_RANKS - 1 - peer;
    send[peer] = 10 * rank + peer;
  }
  if (rank == 0) {
    MPI_Datatype one;
    MPI_Type_contiguous_c(1, MPI_INT, &one);
    MPI_Type_commit(&one);
    MPI_Alltoallv_c(send, wideCounts, wideStarts, one, recv, wideCounts, wideStarts, MPI_INT,
                    MPI_COMM_WORLD);
    MPI_Allreduce_c(MPI_IN_PLACE, send, MOST_RANKS, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Type_free(&one);
  } else {
    MPI_Alltoallv(send, counts, starts, MPI_INT, recv, counts, starts, MPI_INT, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, send, MOST_RANKS, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  called(kAlltoallv, true);
  called(kAllreduce, true);
  record("large counts", 0, recv, sizeof recv);
  record("large counts", 1, send, sizeof send);
#endif
}

void testBuffers(void) {
  reduceMisaligned();
  exchangeInterleaved();
  exchangeWithoutOne();
  broadcastFromReadOnly(1000);
  broadcastFromReadOnly(5 << 20);
  retryAfterMistakes();
  mixWidths();
}

/* One element with gaps that holds more than MPI_Pack can count. It needs 8 GiB on 2 ranks. */
void testHugeTypes(void) {
  enum { kBlocks = 2049, kBlock = 1 << 20, kStride = kBlock + 8 };
  const size_t bytes = (size_t)kBlocks * kStride;
  MPI_Datatype huge;
  MPI_Type_vector(kBlocks, kBlock, kStride, MPI_BYTE, &huge);
  MPI_Type_commit(&huge);
  char* memory = noise(bytes);
  MPI_Bcast(memory, 1, huge, 0, MPI_COMM_WORLD);
  called(kBcast, true);
  record("huge", 0, memory, bytes);
  free(memory);
  MPI_Type_free(&huge);
}
