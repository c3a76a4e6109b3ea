/* A PMPI tool that counts calls which the layer only watches, and writes tool.RANK at the end. */
#include <mpi.h>
#include <stdio.h>

static int dups, frees, disconnects;

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm* newcomm) {
  ++dups;
  return PMPI_Comm_dup(comm, newcomm);
}

int MPI_Comm_free(MPI_Comm* comm) {
  ++frees;
  return PMPI_Comm_free(comm);
}

int MPI_Comm_disconnect(MPI_Comm* comm) {
  ++disconnects;
  return PMPI_Comm_disconnect(comm);
}

static int finalizeFrom(const char* entry) {
  int rank = 0;
  char path[32];
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  snprintf(path, sizeof path, "tool.%d", rank);
  FILE* file = fopen(path, "a");
  fprintf(file, "%s: %d dups, %d frees, %d disconnects\n", entry, dups, frees, disconnects);
  fclose(file);
  return PMPI_Finalize();
}

int MPI_Finalize(void) { return finalizeFrom(__func__); }

/* NOLINTBEGIN(readability-identifier-naming): these are the names that Fortran compilers make. */
void mpi_finalize_(MPI_Fint* error) { *error = finalizeFrom(__func__); }
void mpi_finalize_f08_(MPI_Fint* error) { *error = finalizeFrom(__func__); }
/* NOLINTEND(readability-identifier-naming) */
