/* If one rank's MPI shows any sign of GPU support, every rank stays with MPI. The argument is a
 * library that is named like one of UCX's GPU modules. */
#include <dlfcn.h>

#include "expect.h"

static int rank;
static const char* supported = "";

/* NOLINTBEGIN(readability-identifier-naming): these stand in for MPI's. */
int MPIX_Query_cuda_support(void) { return strcmp(supported, "cuda") == 0; }
int MPIX_Query_rocm_support(void) { return strcmp(supported, "rocm") == 0; }
int MPIX_Query_hip_support(void) { return strcmp(supported, "hip") == 0; }
int MPIX_Query_ze_support(void) { return strcmp(supported, "ze") == 0; }
/* NOLINTEND(readability-identifier-naming) */

static void expectServedBy(bool hcomm, const char* what) {
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  expect(sums(comm) && (segments() != 0) == hcomm, what, __LINE__);
  MPI_Comm_free(&comm);
}

static void tryVariable(const char* variable, const char* value, bool meansOn) {
  if (rank == 1) setenv(variable, value, 1);
  expectServedBy(!meansOn, variable);
  unsetenv(variable);
}

static void tryQuery(const char* kind) {
  if (rank == 0) supported = kind;
  expectServedBy(false, kind);
  supported = "";
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  tryVariable("MPIR_CVAR_ENABLE_GPU", "1", true);
  tryVariable("MPICH_GPU_SUPPORT_ENABLED", "1", true);
  tryVariable("MPICH_RDMA_ENABLED_CUDA", "1", true);
  tryVariable("I_MPI_OFFLOAD", "2", true);
  tryVariable("MV2_USE_CUDA", "1", true);
  tryVariable("MV2_USE_ROCM", "1", true);
  tryVariable("MVP_USE_CUDA", "1", true);
  tryVariable("MVP_USE_ROCM", "1", true);
  tryVariable("MVP_ENABLE_GPU", "yes", true);
  tryVariable("PSP_CUDA", "1", true);
  tryQuery("cuda");
  tryQuery("rocm");
  tryQuery("hip");
  tryQuery("ze");
  tryVariable("MPICH_GPU_SUPPORT_ENABLED", "0", false);
  tryVariable("I_MPI_OFFLOAD", " Off ", false);
  EXPECT(rank == 0 || dlopen(argv[1], RTLD_NOW) != NULL);
  expectServedBy(false, "UCX's module");
  return MPI_Finalize();
}
