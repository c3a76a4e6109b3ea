/* Programs that end only because MPI lets a rank leave a collective before a peer has entered it.
 * MPI calls them unsafe, but they exist. */
#include <stdlib.h>

#include "harness.h"

enum { kInts = 100, kLargeInts = 1 << 15 };

/* Each makes one call, which the layer must leave to MPI. */
typedef void Call(MPI_Comm comm, int* send, int* recv);

static void broadcast(MPI_Comm comm, int* send, int* recv) {
  MPI_Bcast(rankIn(comm) == 0 ? send : recv, kInts, MPI_INT, 0, comm);
  called(kBcast, false);
}

/* The root gets several calls ahead. */
static void broadcastThrice(MPI_Comm comm, int* send, int* recv) {
  for (int each = 0; each < 3; ++each) broadcast(comm, send + each, recv + each * kInts);
}

static void reduce(MPI_Comm comm, int* send, int* recv) {
  MPI_Reduce(send, recv, kInts, MPI_INT, MPI_BXOR, sizeOf(comm) - 1, comm);
  called(kReduce, false);
}

static void reduceNothing(MPI_Comm comm, int* send, int* recv) {
  MPI_Allreduce(send, recv, 0, MPI_INT, MPI_BXOR, comm);
  called(kAllreduce, false);
}

static void broadcastNothing(MPI_Comm comm, int* send, int* recv) {
  MPI_Bcast(rankIn(comm) == 0 ? send : recv, 0, MPI_INT, 0, comm);
  called(kBcast, false);
}

static void scatter(MPI_Comm comm, int* send, int* recv) {
  MPI_Scatter(send, kInts, MPI_INT, recv, kInts, MPI_INT, 0, comm);
}

static void gather(MPI_Comm comm, int* send, int* recv) {
  MPI_Gather(send, kInts, MPI_INT, recv, kInts, MPI_INT, sizeOf(comm) - 1, comm);
}

/* Only the last rank receives anything. */
static void reduceScatterToOne(MPI_Comm comm, int* send, int* recv) {
  int counts[MOST_RANKS] = {0};
  counts[sizeOf(comm) - 1] = kInts;
  MPI_Reduce_scatter(send, recv, counts, MPI_INT, MPI_BXOR, comm);
  called(kReduceScatter, false);
}

static void exchangeWithOne(MPI_Comm comm, int* send, int* recv) {
  const int last = sizeOf(comm) - 1;
  int sendCounts[MOST_RANKS] = {0}, recvCounts[MOST_RANKS] = {0}, starts[MOST_RANKS] = {0};
  sendCounts[last] = rankIn(comm) == 0 ? kInts : 0;
  recvCounts[0] = rankIn(comm) == last ? kInts : 0;
  MPI_Alltoallv(send, sendCounts, starts, MPI_INT, recv, recvCounts, starts, MPI_INT, comm);
  called(kAlltoallv, false);
}

/* Far beyond the eager limit, one receiver can still be done before another has come. It takes
 * three ranks, and the linear algorithm. */
static void broadcastLarge(MPI_Comm comm, int* send, int* recv) {
  MPI_Bcast(rankIn(comm) == 0 ? send : recv, kLargeInts, MPI_INT, 0, comm);
  called(kBcast, false);
}

/* The last rank enters the call only after `early` has left it. */
static void leaveEarly(Call* call, int early, MPI_Comm comm) {
  const int rank = rankIn(comm), late = sizeOf(comm) - 1;
  int *send = (int*)noise(sizeof(int[kLargeInts])), *recv = (int*)noise(sizeof(int[kLargeInts]));
  if (rank == late) MPI_Recv(NULL, 0, MPI_INT, early, 0, comm, MPI_STATUS_IGNORE);
  call(comm, send, recv);
  if (rank == early) MPI_Send(NULL, 0, MPI_INT, late, 0, comm);
  if (rank == late) record("left early", early, recv, sizeof(int[kLargeInts]));
  free(send);
  free(recv);
}

/* Only one of the two MPIs lets a rank leave these early. */
static const struct {
  bool openMpi;
  Call* call;
  int early;
} ownCases[] = {{true, reduceNothing, 0},
                {true, broadcastLarge, 1},
                {false, reduceScatterToOne, 0},
                {false, exchangeWithOne, 0}};

#ifdef OPEN_MPI
static const bool isOpenMpi = true;
#else
static const bool isOpenMpi = false;
#endif

/* First before the communicator has an hcomm one, which the barrier gives it, and then after. */
static void leaveEveryCallEarly(MPI_Comm comm) {
  for (int round = 0; round < 2; ++round) {
    leaveEarly(broadcast, 0, comm);
    leaveEarly(broadcastThrice, 0, comm);
    leaveEarly(broadcastNothing, 0, comm);
    leaveEarly(scatter, 0, comm);
    leaveEarly(gather, 0, comm);
    leaveEarly(reduce, 0, comm);
    for (int each = 0; each < LENGTH(ownCases); ++each) {
      if (ownCases[each].openMpi == isOpenMpi) {
        leaveEarly(ownCases[each].call, ownCases[each].early, comm);
      }
    }
    MPI_Barrier(comm);
    called(kBarrier, true);
  }
  MPI_Comm_free(&comm);
  lived(1, 1);
}

/* The root has freed the communicator before the last rank enters the call. */
static void broadcastAndFree(MPI_Comm comm) {
  const int rank = rankIn(comm), late = sizeOf(comm) - 1;
  int send[kInts] = {1, 2, 3}, recv[kInts] = {0};
  if (rank == late) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  broadcast(comm, send, recv);
  MPI_Comm_free(&comm);
  if (rank == 0) MPI_Send(NULL, 0, MPI_INT, late, 0, MPI_COMM_WORLD);
  record("freed early", 0, recv, sizeof(int[kInts]));
}

void testLeavingEarly(void) {
  unsetenv("HCOMM_MPI_MAX_WAIT");
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  leaveEveryCallEarly(comm);
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, &comm); /* The layer doesn't watch this. */
  leaveEveryCallEarly(comm);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  broadcastAndFree(comm);
}
