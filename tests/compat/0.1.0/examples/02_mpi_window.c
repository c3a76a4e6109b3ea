/* An MPI program hands out hcomm's unique id, and reduces in a symmetric window.
 *
 *   mpirun -n 2 build/examples/02_mpi_window */
#include <hcomm/hcomm.h>
#include <mpi.h>
#include <stdio.h>

#include "check.h"

#define COUNT ((size_t)1 << 20)

int main(int argc, char** argv) {
  int rank;
  int ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);

  hcommUniqueId id;
  if (rank == 0) CHECK(hcommGetUniqueId(&id));
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  hcommComm_t comm;
  CHECK(hcommCommInitRank(&comm, ranks, id, rank));

  /* Peers can map this memory, so a large call reads it directly instead of through staging. */
  void* memory;
  hcommWindow_t window;
  const size_t bytes = COUNT * sizeof(float);
  CHECK(hcommMemAlloc(&memory, bytes));
  CHECK(hcommCommWindowRegister(comm, memory, bytes, &window, HCOMM_WIN_COLL_SYMMETRIC));

  float* values = memory;
  for (size_t i = 0; i < COUNT; ++i) values[i] = (float)rank + 1;
  CHECK(hcommAllReduce(values, values, COUNT, hcommFloat32, hcommSum, comm, NULL));
  printf("rank %d: the sums run from %g to %g\n", rank, values[0], values[COUNT - 1]);

  CHECK(hcommCommWindowDeregister(comm, window));
  CHECK(hcommMemFree(memory));
  CHECK(hcommCommDestroy(comm));
  MPI_Finalize();
  return 0;
}
