/* Communicators of every kind and their lives, threads, and MPI's progress during a collective. */
#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "harness.h"

static int sumOver(MPI_Comm comm, int value, bool taken) {
  int sum = 0;
  MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, comm);
  called(kAllreduce, taken);
  return sum;
}

static void recordSum(const char* what, MPI_Comm comm, bool taken) {
  const int sum = sumOver(comm, 1 << rankIn(MPI_COMM_WORLD), taken);
  record(what, 0, &sum, sizeof sum);
}

static void useAndFree(MPI_Comm comm) {
  const bool taken = sizeOf(comm) > 1;
  testReductions(comm, taken);
  testMoves(comm, taken);
  MPI_Comm_free(&comm);
  lived(taken, taken);
}

static void testKinds(void) {
  const int rank = rankIn(MPI_COMM_WORLD), size = sizeOf(MPI_COMM_WORLD), periodic = 1;
  MPI_Comm comm, copy, bridge;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &comm);
  MPI_Intercomm_create(comm, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &bridge);
  recordSum("intercommunicator", bridge, false);
  MPI_Barrier(bridge);
  called(kBarrier, false);
  MPI_Comm_free(&bridge);
  useAndFree(comm);

  /* A duplicate outlives an original that has been used. */
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
  recordSum("original", comm, true);
  MPI_Comm_dup(comm, &copy);
  MPI_Comm_free(&comm);
  lived(1, 1);
  useAndFree(copy);

  /* This one is left to MPI_Finalize. */
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &comm);
  recordSum("ring", comm, true);
  lived(1, 0);
  recordSum("self", MPI_COMM_SELF, false);
}

static int sumWhileFreed(MPI_Comm comm, int key, void* value, void* extra) {
  (void)key, (void)value, (void)extra;
  recordSum("while being freed", comm, false);
  return MPI_SUCCESS;
}

/* The ranks differ in whether the program's attribute is older than the layer's. */
static void testCollectiveInCallback(void) {
  const bool early = rankIn(MPI_COMM_WORLD) == 0;
  int key = 0;
  MPI_Comm comm;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sumWhileFreed, &key, NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (early) MPI_Comm_set_attr(comm, key, NULL);
  recordSum("before being freed", comm, true);
  if (!early) MPI_Comm_set_attr(comm, key, NULL);
  MPI_Comm_free(&comm);
  lived(1, 1);
}

static int openDescriptors(void) {
  int count = 0;
  DIR* folder = opendir("/proc/self/fd");
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

/* The layer serves 64 at once, of which two are in use. MPI then gives the handles out again. */
static void testMany(void) {
  enum { kRoom = 62 };
  MPI_Comm comms[kRoom + 2];
  const int before = openDescriptors();
  for (int each = 0; each < LENGTH(comms); ++each) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[each]);
    recordSum("one of many", comms[each], each < kRoom);
  }
  for (int each = 0; each < LENGTH(comms); ++each) MPI_Comm_free(&comms[each]);
  lived(kRoom, kRoom);
  const int leaked = openDescriptors() - before;
  record("descriptors", leaked, NULL, 0);
}

void testCommunicators(void) {
  recordSum("world", MPI_COMM_WORLD, true);
  testKinds();
  testMany();
  testCollectiveInCallback();
}

/* The calls that end a communicator, which a PMPI tool may stand in front of. */
void testLifetimes(void) {
  testCollectiveInCallback();
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  recordSum("before being disconnected", comm, true);
  MPI_Comm_disconnect(&comm);
  lived(1, 1);
}

/* Rank 1 reaches each barrier only if rank 0's MPI goes on working while rank 0 waits there. It
 * starts late, so that rank 0 is deep in its wait. */
void testProgress(void) {
  enum { kInts = 1 << 20, kLate = 20000 };
  const int rank = rankIn(MPI_COMM_WORLD);
  MPI_Datatype spaced; /* A gap keeps MPI from reading the other's memory without its help. */
  MPI_Type_vector(kInts / 2, 1, 2, MPI_INT, &spaced);
  MPI_Type_commit(&spaced);
  for (int sends = 0; sends < 2; ++sends) {
    char* data = noise(sizeof(int[kInts]));
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
      sends ? MPI_Isend(data, 1, spaced, 1, 0, MPI_COMM_WORLD, &request)
            : MPI_Irecv(data, 1, spaced, 1, 0, MPI_COMM_WORLD, &request);
    } else if (rank == 1) {
      MPI_Send(&sends, 1, MPI_INT, 0, 1, MPI_COMM_WORLD); /* It lies unclaimed meanwhile. */
      usleep(kLate);
      sends ? MPI_Recv(data, 1, spaced, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
            : MPI_Ssend(data, 1, spaced, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    called(kBarrier, true);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    record("message across a barrier", sends, data, sizeof(int[kInts]));
    if (rank == 0) MPI_Recv(data, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    free(data);
  }
  MPI_Type_free(&spaced);
}

struct Worker {
  pthread_t thread;
  MPI_Comm comm;
  int seed, sums[20];
};

static void* work(void* given) {
  struct Worker* worker = given;
  for (int each = 0; each < LENGTH(worker->sums); ++each) {
    worker->sums[each] = sumOver(worker->comm, worker->seed + each, true);
  }
  MPI_Comm_free(&worker->comm);
  return NULL;
}

/* The threads make their first calls at once, in no particular order. */
void testThreads(void) {
  struct Worker workers[3];
  for (int each = 0; each < LENGTH(workers); ++each) {
    MPI_Comm_dup(MPI_COMM_WORLD, &workers[each].comm);
    workers[each].seed = 1000 * each + 100 * rankIn(MPI_COMM_WORLD);
  }
  for (int each = 0; each < LENGTH(workers); ++each) {
    pthread_create(&workers[each].thread, NULL, work, &workers[each]);
  }
  for (int each = 0; each < LENGTH(workers); ++each) {
    pthread_join(workers[each].thread, NULL);
    record("thread", each, workers[each].sums, sizeof workers[each].sums);
    lived(1, 1);
  }
}
