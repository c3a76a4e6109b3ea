/* Ranks that reach their broadcasts at about the moment when a peer gives up waiting must still
 * agree on who runs each one. */
#include <fenv.h>
#include <sched.h>

#include "expect.h"

int broadcastsLeftToMpi(void);

enum { kInts = 100, kBatch = 50 };
static int rank, ranks;

static void broadcast(int number, MPI_Comm comm) {
  const int root = number / 7 % ranks;
  int values[kInts];
  for (int index = 0; index < kInts; ++index) values[index] = rank == root ? number + index : -1;
  EXPECT(MPI_Bcast(values, kInts, MPI_INT, root, comm) == MPI_SUCCESS);
  for (int index = 0; index < kInts; ++index) EXPECT(values[index] == number + index);
}

static void spinFor(double seconds) {
  for (const double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) continue;
}

/* It goes on until the choice has changed often enough, however busy the machine is. */
static void testRace(void) {
  enum { kChanges = 100 };
  setenv("HCOMM_MPI_MAX_WAIT", "50e-6", 1);
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  unsigned seed = rank;
  for (int number = 0, changes = 0, before = 0; changes < kChanges; ++number) {
    const int leftSoFar = broadcastsLeftToMpi();
    spinFor(rand_r(&seed) % 150 * 1e-6);
    broadcast(number, comm);
    const int left = broadcastsLeftToMpi() - leftSoFar;
    changes += left != before;
    before = left;
    if (number % kBatch == 0) { /* The next communicator gets the same counter. */
      MPI_Comm_free(&comm);
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    }
  }
  MPI_Comm_free(&comm);
  int bounds[] = {broadcastsLeftToMpi(), -broadcastsLeftToMpi()};
  PMPI_Allreduce(MPI_IN_PLACE, bounds, 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  EXPECT(bounds[0] == -bounds[1]);
}

static void expectFirstBroadcastTaken(MPI_Comm comm, bool taken) {
  const int leftSoFar = broadcastsLeftToMpi();
  broadcast(0, comm);
  EXPECT(broadcastsLeftToMpi() == leftSoFar + !taken);
}

/* A communicator needs no other collective first, and leaves no mapping behind. */
static void testEveryWayToMakeOne(void) {
  expectFirstBroadcastTaken(MPI_COMM_WORLD, true);
  const int mappings = mappingsOf("SYSV");
  MPI_Comm comms[6];
  MPI_Group group;
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  MPI_Comm_dup(MPI_COMM_WORLD, &comms[0]);
  MPI_Comm_create(MPI_COMM_WORLD, group, &comms[1]);
  MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comms[2]);
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comms[3]);
  MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){1, ranks}, (int[]){0, 0}, 0, &comms[4]);
  MPI_Cart_sub(comms[4], (int[]){0, 1}, &comms[5]);
  for (int each = 0; each < 6; ++each) {
    expectFirstBroadcastTaken(comms[each], true);
    MPI_Comm_free(&comms[each]);
  }
  MPI_Group_free(&group);
  EXPECT(mappingsOf("SYSV") == mappings);
}

/* hcomm would round to nearest, so it must leave this sum to MPI although all ranks are there. */
static void testReduceObeysTheRoundingMode(void) {
  float values[kInts], sums[kInts];
  for (int index = 0; index < kInts; ++index) values[index] = rank == 0 ? 1 : 1e-20F;
  fesetround(FE_UPWARD);
  EXPECT(MPI_Reduce(values, sums, kInts, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD) == MPI_SUCCESS);
  fesetround(FE_TONEAREST);
  EXPECT(rank != 0 || sums[0] > 1);
  expectFirstBroadcastTaken(MPI_COMM_WORLD, true);
}

/* The ranks have no counter in common, but hcomm still takes the calls that need none. */
static bool testOtherIpcNamespace(void) {
  int moved = rank == 0 || unshare(CLONE_NEWIPC) == 0;
  PMPI_Allreduce(MPI_IN_PLACE, &moved, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (!moved) return false;
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  expectFirstBroadcastTaken(comm, false);
  EXPECT(segments() == 0 && sums(comm) && segments() != 0);
  MPI_Comm_free(&comm);
  return true;
}

int main(int argc, char** argv) {
  setenv("HCOMM_MPI_MAX_WAIT", "60", 1); /* So that timing plays no part. */
  setenv("UCX_TLS", "self,posix", 1);    /* So that only the layer uses System V memory. */
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  bool ran = true;
  if (argc > 1) {
    ran = testOtherIpcNamespace();
  } else {
    testEveryWayToMakeOne();
    testReduceObeysTheRoundingMode();
    testRace();
  }
  MPI_Finalize();
  if (!ran) puts("skipped: namespaces are not permitted");
  return ran ? 0 : kSkipped;
}
