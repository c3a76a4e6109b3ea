/* Measures each collective's speed-up through the MPI layer (MPI_) over plain MPI (PMPI_). The two
 * alternate, every call's input is rewritten first, and the median ratio is reported. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define EITHER(name) (layered ? MPI_##name : PMPI_##name)

enum { kRounds = 7, kLongest = 1 << 20, kLine = 16, kMaxRanks = 384 };
enum Call {
  kAllreduce,
  kAllgather,
  kScatter,
  kAlltoall,
  kAlltoallv,
  kBcast,
  kReduce,
  kStrided,
  kFresh
};
static const char* const names[] = {
    "Allreduce", "Allgather", "Reduce_scatter_block",       "Alltoall", "Alltoallv",
    "Bcast",     "Reduce",    "Alltoall, every other float"};

static float in[kLongest], out[kLongest];
static int rank, ranks, counts[kMaxRanks], starts[kMaxRanks];
static MPI_Datatype spaced;

static void call(enum Call which, bool layered, int count) {
  const int block = count / ranks;
  MPI_Comm all = MPI_COMM_WORLD;
  switch (which) {
    case kAllreduce: EITHER(Allreduce)(in, out, count, MPI_FLOAT, MPI_SUM, all); break;
    case kAllgather: EITHER(Allgather)(in, block, MPI_FLOAT, out, block, MPI_FLOAT, all); break;
    case kScatter: EITHER(Reduce_scatter_block)(in, out, block, MPI_FLOAT, MPI_SUM, all); break;
    case kAlltoall: EITHER(Alltoall)(in, block, MPI_FLOAT, out, block, MPI_FLOAT, all); break;
    case kAlltoallv:
      EITHER(Alltoallv)(in, counts, starts, MPI_FLOAT, out, counts, starts, MPI_FLOAT, all);
      break;
    case kBcast: EITHER(Bcast)(rank == 0 ? in : out, count, MPI_FLOAT, 0, all); break;
    case kReduce: EITHER(Reduce)(in, out, count, MPI_FLOAT, MPI_SUM, 0, all); break;
    case kStrided: EITHER(Alltoall)(in, block / 2, spaced, out, block / 2, spaced, all); break;
    case kFresh:
      MPI_Comm_dup(MPI_COMM_WORLD, &all);
      EITHER(Allreduce)(in, out, count, MPI_FLOAT, MPI_SUM, all);
      MPI_Comm_free(&all);
  }
}

static double secondsFor(enum Call which, bool layered, int count, int calls) {
  PMPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  for (int each = 0; each < calls; ++each) {
    for (int index = 0; index < count; index += kLine) in[index] = (float)(each & 7);
    call(which, layered, count);
  }
  PMPI_Barrier(MPI_COMM_WORLD);
  return (MPI_Wtime() - start) / calls;
}

static int ascending(const void* left, const void* right) {
  const double difference = *(const double*)left - *(const double*)right;
  return (difference > 0) - (difference < 0);
}

static double speedup(enum Call which, int count) {
  for (int peer = 0; peer < ranks; ++peer) starts[peer] = peer * (counts[peer] = count / ranks);
  const int calls = 3 + 1000000 / (count + 500);
  double ratios[kRounds];
  for (int round = 0; round < kRounds; ++round) {
    const double without = secondsFor(which, false, count, calls);
    ratios[round] = without / secondsFor(which, true, count, calls);
  }
  qsort(ratios, kRounds, sizeof ratios[0], ascending);
  return ratios[kRounds / 2];
}

int main(int argc, char** argv) {
  static const int sizes[] = {32, 256, 512, 2 << 10, 16 << 10, 256 << 10, 4 << 20};
  const int columns = sizeof sizes / sizeof sizes[0];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks > kMaxRanks) MPI_Abort(MPI_COMM_WORLD, 2);
  MPI_Type_create_resized(MPI_FLOAT, 0, 2 * sizeof(float), &spaced);
  MPI_Type_commit(&spaced);
  FILE* table = rank == 0 ? stdout : fopen("/dev/null", "w");

  fprintf(table, "%-28s", "bytes");
  for (int column = 0; column < columns; ++column) fprintf(table, "%9d", sizes[column]);
  for (enum Call which = kAllreduce; which < kFresh; ++which) {
    fprintf(table, "\n%-28s", names[which]);
    for (int column = 0; column < columns; ++column) {
      fprintf(table, "%9.2f", speedup(which, sizes[column] / (int)sizeof(float)));
    }
  }
  const double without = secondsFor(kFresh, false, 1, 50);
  fprintf(table, "\nComm_dup, Allreduce and Comm_free: %.0f us, and %.0f us without the layer\n",
          secondsFor(kFresh, true, 1, 50) * 1e6, without * 1e6);
  MPI_Type_free(&spaced);
  return MPI_Finalize();
}
