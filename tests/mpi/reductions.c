/* The collectives that reduce. Inputs are small integers, so that no order of folding can matter.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

enum Kind { kInteger, kFloat, kBool };

/* Values of `lane` bytes: from -2 to 2, or 0 to 4 without a sign. */
static char* numbers(size_t bytes, enum Kind kind, int lane, bool hasSign) {
  char* start = noise(bytes);
  for (char* at = start; at < start + bytes; at += lane) {
    const int64_t value = kind == kBool ? *at & 1 : (unsigned char)*at % 5 - (hasSign ? 2 : 0);
    const float narrow = (float)value;
    const double wide = (double)value;
    const void* floating = lane == sizeof narrow ? (const void*)&narrow : &wide;
    memcpy(at, kind == kFloat ? floating : &value, lane);
  }
  return start;
}

static void reduceEveryWay(MPI_Comm comm, bool taken, int count, bool inPlace) {
  const int rank = rankIn(comm), size = sizeOf(comm);
#ifdef MPICH /* 4.0 itself crashes in a large Reduce in place at any other root. */
  const int root = inPlace ? 0 : count % size;
#else
  const int root = count % size;
#endif
  const size_t block = count * sizeof(double), bytes = 2 * block * size;
  int counts[MOST_RANKS], sparse[MOST_RANKS];
  for (int peer = 0; peer < size; ++peer) {
    counts[peer] = (1 + (peer + count) % 2) * count;
    sparse[peer] = peer == root ? 0 : counts[peer];
  }

  for (int way = 0; way < 5; ++way) {
    char *input = numbers(bytes, kFloat, 8, true), *recv = numbers(bytes, kFloat, 8, true);
    const void* send = inPlace ? MPI_IN_PLACE : input;
    size_t defined = bytes; /* In place, a scatter may leave anything beyond its result. */
    if (way == 0) {
      MPI_Allreduce(send, recv, count, MPI_DOUBLE, MPI_SUM, comm);
      called(kAllreduce, taken && count > 0);
    } else if (way == 1) {
      MPI_Reduce(rank == root ? send : input, rank == root ? recv : NULL, count, MPI_INT64_T,
                 MPI_MAX, root, comm);
      called(kReduce, taken && block > EAGER_BYTES);
    } else if (way == 2) {
      MPI_Reduce_scatter_block(send, recv, count, MPI_DOUBLE, MPI_SUM, comm);
      called(kReduceScatterBlock, taken && count > 0);
      if (inPlace) defined = block;
    } else {
      const int* blocks = way == 3 ? counts : sparse;
      MPI_Reduce_scatter(send, recv, blocks, MPI_DOUBLE, MPI_SUM, comm);
      called(kReduceScatter, taken && count > 0 && way == 3);
      if (inPlace) defined = blocks[rank] * sizeof(double);
    }
    record(inPlace ? "reduction in place" : "reduction", way, recv, defined);
    record("its input", way, input, bytes);
    free(input);
    free(recv);
  }
}

void testReductions(MPI_Comm comm, bool taken) {
  static const int counts[] = {1, 33, 0, 32, 40001};
  for (int each = 0; each < (comm == MPI_COMM_WORLD ? LENGTH(counts) : 2); ++each) {
    reduceEveryWay(comm, taken, counts[each], false);
    reduceEveryWay(comm, taken, counts[each], true);
  }
}

/* x -> a x + b, composed in rank order, which doesn't commute. */
static void compose(void* first, void* second, int* count, MPI_Datatype* type) {
  (void)type;
  const unsigned* in = first;
  unsigned* out = second;
  for (int index = 0; index < 2 * *count; index += 2) {
    out[index + 1] += out[index] * in[index + 1];
    out[index] *= in[index];
  }
}

static void add(void* first, void* second, int* count, MPI_Datatype* type) {
  (void)type;
  for (int index = 0; index < *count; ++index) ((int*)second)[index] += ((int*)first)[index] + 1;
}

struct Type {
  MPI_Datatype handle;
  enum Kind kind;
  bool hasSign;
  int lanes;
};

static void reduceWith(struct Type type, MPI_Op op, bool taken) {
  enum { kCount = 67 };
  static int which;
  int size = 0;
  MPI_Type_size(type.handle, &size);
  const size_t bytes = (size_t)kCount * size;
  char *send = numbers(bytes, type.kind, size / type.lanes, type.hasSign), *recv = noise(bytes);
  MPI_Allreduce(send, recv, kCount, type.handle, op, MPI_COMM_WORLD);
  called(kAllreduce, taken);
  record("operator", which, recv, bytes);
  record("its input", which++, send, bytes);
  free(send);
  free(recv);
}

/* Timing decides who runs a Reduce, so it is taken only if MPI would give the same bits. */
static void reduceToRoot(MPI_Datatype type, enum Kind kind, MPI_Op op, bool taken) {
  enum { kCount = 300 };
  int size = 0;
  MPI_Type_size(type, &size);
  const size_t bytes = (size_t)kCount * size;
  char *send = numbers(bytes, kind, size, true), *recv = noise(bytes);
  MPI_Reduce(send, recv, kCount, type, op, 0, MPI_COMM_WORLD);
  called(kReduce, taken);
  if (rankIn(MPI_COMM_WORLD) == 0) record("reduction to the root", size, recv, bytes);
  free(send);
  free(recv);
}

void testEveryOperator(void) {
  const struct Type integers[] = {
      {MPI_SIGNED_CHAR, kInteger, true, 1}, {MPI_UINT8_T, kInteger, false, 1},
      {MPI_SHORT, kInteger, true, 1},       {MPI_UNSIGNED_SHORT, kInteger, false, 1},
      {MPI_INT, kInteger, true, 1},         {MPI_UINT32_T, kInteger, false, 1},
      {MPI_LONG, kInteger, true, 1},        {MPI_UNSIGNED_LONG_LONG, kInteger, false, 1}};
  const MPI_Op ops[] = {MPI_SUM, MPI_MIN,  MPI_MAX,  MPI_PROD, MPI_LAND,
                        MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR,  MPI_BXOR};
  for (int type = 0; type < LENGTH(integers); ++type) {
    for (int op = 0; op < LENGTH(ops); ++op) {
      reduceWith(integers[type], ops[op], true);
    }
  }
  for (int op = 0; op < 4; ++op) {
    reduceWith((struct Type){MPI_FLOAT, kFloat, true, 1}, ops[op], true);
    reduceWith((struct Type){MPI_DOUBLE, kFloat, true, 1}, ops[op], true);
    reduceWith((struct Type){MPI_AINT, kInteger, true, 1}, ops[op], true);
  }
  for (int op = 0; op < 3; ++op) {
    reduceWith((struct Type){MPI_C_BOOL, kBool, false, 1}, ops[4 + op], true);
    reduceWith((struct Type){MPI_BYTE, kInteger, true, 1}, ops[7 + op], true);
  }
  reduceWith((struct Type){MPI_C_FLOAT_COMPLEX, kFloat, true, 2}, MPI_SUM, true);
  reduceWith((struct Type){MPI_C_DOUBLE_COMPLEX, kFloat, true, 2}, MPI_SUM, true);
  reduceWith((struct Type){MPI_C_DOUBLE_COMPLEX, kFloat, true, 2}, MPI_PROD, false);
  reduceWith((struct Type){MPI_2INT, kInteger, true, 2}, MPI_MAXLOC, false);

  reduceToRoot(MPI_DOUBLE, kFloat, MPI_SUM, sizeOf(MPI_COMM_WORLD) == 2);
  reduceToRoot(MPI_FLOAT, kFloat, MPI_MAX, false);
  reduceToRoot(MPI_INT, kInteger, MPI_SUM, true);
  reduceToRoot(MPI_SHORT, kInteger, MPI_SUM, false);
  reduceToRoot(MPI_SHORT, kInteger, MPI_MIN, true);
  reduceToRoot(MPI_UNSIGNED, kInteger, MPI_MAX, false);

  MPI_Datatype pair;
  MPI_Type_contiguous(2, MPI_UNSIGNED, &pair);
  MPI_Type_commit(&pair);
  MPI_Op ordered, commuting;
  MPI_Op_create(compose, 0, &ordered);
  MPI_Op_create(add, 1, &commuting);
  reduceWith((struct Type){pair, kInteger, false, 2}, ordered, false);
  reduceWith((struct Type){MPI_INT, kInteger, true, 1}, commuting, false);
  MPI_Op_free(&ordered);
  MPI_Op_free(&commuting);
  MPI_Type_free(&pair);
}
