/* A PMPI tool. Behind the layer, it sees the broadcasts that hcomm doesn't take. */
#include <mpi.h>

static int seen;

int broadcastsLeftToMpi(void) { return seen; }

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  ++seen;
  return PMPI_Bcast(buffer, count, datatype, root, comm);
}
