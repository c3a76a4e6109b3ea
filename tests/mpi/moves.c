/* The collectives that only move data, with every kind of datatype. */
#include <stdlib.h>

#include "harness.h"

/* A way to hold units of six ints: `count` elements of `type` to a unit. */
struct Shape {
  MPI_Datatype type;
  int count;
};

/* No shape spreads a unit further than this, in either direction. */
enum { kUnitReach = 64 };

static void moveEveryWay(MPI_Comm comm, bool taken, struct Shape out, struct Shape in, int units,
                         bool inPlace) {
  const int rank = rankIn(comm), size = sizeOf(comm), root = units % size;
  const size_t middle = (size_t)kUnitReach * (2 * units + 1) * (size + 1), bytes = 2 * middle;
  /* Blocks go in descending order with gaps between them, and some are empty. */
  int sendCounts[MOST_RANKS], sendStarts[MOST_RANKS], recvCounts[MOST_RANKS],
      recvStarts[MOST_RANKS];
  for (int peer = 0; peer < size; ++peer) {
    const int shared = (rank + peer) % 3 * units;
    sendCounts[peer] = (inPlace ? shared : (rank + 2 * peer) % 3 * units) * out.count;
    recvCounts[peer] = (inPlace ? shared : (peer + 2 * rank) % 3 * units) * in.count;
    sendStarts[peer] = peer * 2 * units * out.count;
    recvStarts[peer] = (inPlace ? size - peer : 1 - peer) * (2 * units + 1) * in.count;
  }
  if (inPlace) out = (struct Shape){MPI_DATATYPE_NULL, 0};

  for (int way = 0; way < (inPlace ? 3 : 4); ++way) {
    char *input = noise(bytes), *output = noise(bytes), *recv = output + middle;
    const void* send = inPlace ? MPI_IN_PLACE : input + middle;
    if (way == 0) {
      MPI_Allgather(send, units * out.count, out.type, recv, units * in.count, in.type, comm);
      called(kAllgather, taken && units > 0);
    } else if (way == 1) {
      MPI_Alltoall(send, units * out.count, out.type, recv, units * in.count, in.type, comm);
      called(kAlltoall, taken && units > 0);
    } else if (way == 2) {
      MPI_Alltoallv(send, inPlace ? NULL : sendCounts, inPlace ? NULL : sendStarts, out.type, recv,
                    recvCounts, recvStarts, in.type, comm);
      called(kAlltoallv, taken);
    } else {
      MPI_Bcast(recv, units * in.count, in.type, root, comm);
      called(kBcast, taken && units * 6 * sizeof(int) > EAGER_BYTES);
    }
    record(inPlace ? "move in place" : "move", way, output, bytes);
    record("its input", way, input, bytes);
    free(input);
    free(output);
  }
}

void testMoves(MPI_Comm comm, bool taken) {
  static const int units[] = {1, 11, 0, 10, 5003};
  const struct Shape ints = {MPI_INT, 6};
  for (int each = 0; each < (comm == MPI_COMM_WORLD ? LENGTH(units) : 2); ++each) {
    moveEveryWay(comm, taken, ints, ints, units[each], false);
    moveEveryWay(comm, taken, ints, ints, units[each], true);
  }
  MPI_Barrier(comm);
  called(kBarrier, taken);
}

static int makeShapes(struct Shape* shapes) {
  static const int ones[] = {1, 1, 1, 1, 1, 1}, shuffled[] = {0, 2, 1, 3, 4, 5};
  static const int halves[] = {3, 3}, inOrder[] = {1, 4}, swapped[] = {3, 0};
  static const int whole[] = {3, 4}, part[] = {2, 3}, corner[] = {1, 1}, parts[] = {4, 1};
  static const MPI_Aint byteStarts[] = {-8, 8};
  const MPI_Datatype fields[] = {MPI_INT, MPI_2INT};
  MPI_Datatype types[16];
  int made = 0;
  /* Dense, some of them away from the element's address. */
  MPI_Type_contiguous(6, MPI_INT, &types[made++]);
  MPI_Type_vector(3, 2, 2, MPI_INT, &types[made++]);
  MPI_Type_indexed(2, halves, inOrder, MPI_INT, &types[made++]);
  MPI_Type_create_struct(2, parts, byteStarts, fields, &types[made++]);
  /* Without a gap, but in another order. */
  MPI_Type_indexed(6, ones, shuffled, MPI_INT, &types[made++]);
  MPI_Type_dup(types[made - 1], &types[made]), ++made;
  MPI_Type_create_indexed_block(2, 3, swapped, MPI_INT, &types[made++]);
  MPI_Type_vector(2, 3, -3, MPI_INT, &types[made++]);
  MPI_Type_create_hvector(3, 2, -8, MPI_INT, &types[made++]);
  MPI_Type_contiguous(1, types[made - 1], &types[made]), ++made;
  /* With gaps: inside an element, after it, and between ints. */
  MPI_Type_vector(3, 2, 3, MPI_INT, &types[made++]);
  MPI_Type_create_subarray(2, whole, part, corner, MPI_ORDER_C, MPI_INT, &types[made++]);
  MPI_Type_create_resized(types[0], -4, 40, &types[made++]);
  MPI_Type_create_resized(MPI_INT, 0, 8, &types[made++]);
  for (int each = 0; each < made; ++each) {
    MPI_Type_commit(&types[each]);
    shapes[each] = (struct Shape){types[each], each == made - 1 ? 6 : 1};
  }
  shapes[made] = (struct Shape){MPI_INT, 6};
  return made + 1;
}

/* Predefined pairs have padding, which a move must leave alone. */
static void gatherPairs(MPI_Datatype type, int count) {
  const size_t bytes = (size_t)16 * count * sizeOf(MPI_COMM_WORLD);
  char *send = noise(bytes), *recv = noise(bytes);
  MPI_Allgather(send, count, type, recv, count, type, MPI_COMM_WORLD);
  called(kAllgather, true);
  record("pairs", count, recv, bytes);
  free(send);
  free(recv);
}

/* Rank 0 names its two arrays by their addresses, and the others have plain ints. */
static void broadcastAtBottom(int root, bool adjacent) {
  enum { kEach = 100 };
  const size_t bytes = 3 * sizeof(int[kEach]);
  char* memory = noise(bytes);
  if (rankIn(MPI_COMM_WORLD) == 0) {
    MPI_Aint addresses[2];
    MPI_Get_address(memory + sizeof(int[kEach]), &addresses[0]);
    MPI_Get_address(memory + (adjacent ? 2 * sizeof(int[kEach]) : 0), &addresses[1]);
    MPI_Datatype absolute;
    MPI_Type_create_hindexed_block(2, kEach, addresses, MPI_INT, &absolute);
    MPI_Type_commit(&absolute);
    MPI_Bcast(MPI_BOTTOM, 1, absolute, root, MPI_COMM_WORLD);
    MPI_Type_free(&absolute);
  } else {
    MPI_Bcast(memory, 2 * kEach, MPI_INT, root, MPI_COMM_WORLD);
  }
  called(kBcast, true);
  record("MPI_BOTTOM", root, memory, bytes);
  free(memory);
}

/* No two ranks have the same type, and no rank sends with the one that it receives with. */
void testDatatypes(void) {
  const int rank = rankIn(MPI_COMM_WORLD);
  struct Shape shapes[16];
  const int count = makeShapes(shapes);
  for (int each = 0; each < count; ++each) {
    const struct Shape in = shapes[(each + 4 * rank) % count],
                       out = shapes[(each + 4 * rank + 7) % count];
    moveEveryWay(MPI_COMM_WORLD, true, out, in, 1, false);
    moveEveryWay(MPI_COMM_WORLD, true, out, in, 13, false);
    moveEveryWay(MPI_COMM_WORLD, true, out, in, 13, true);
  }

  /* Nothing, as many empty elements. Open MPI itself hangs if some rank gives a count of 0. */
  MPI_Datatype empty;
  MPI_Type_contiguous(0, MPI_INT, &empty);
  MPI_Type_commit(&empty);
  int untouched = rank;
  MPI_Bcast(&untouched, 1000, empty, 0, MPI_COMM_WORLD);
  called(kBcast, false);
  record("nothing", 0, &untouched, sizeof untouched);
  MPI_Type_free(&empty);
  for (int each = 0; each < count - 1; ++each) MPI_Type_free(&shapes[each].type);

  for (int each = 0; each < 4; ++each) {
    gatherPairs(each < 2 ? MPI_DOUBLE_INT : MPI_SHORT_INT, 1 + each % 2 * 8);
    broadcastAtBottom(each % 2, each < 2);
  }
}
