// Stops a program of one MPI that has been given the layer for another. Their handles differ in
// kind, so it would otherwise crash in its first collective.
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

[[gnu::constructor]] void requireSameMpi() {
  static char text[8192];  // MPICH's MPI_MAX_LIBRARY_VERSION_STRING, the larger of the two.
  static_assert(sizeof text >= MPI_MAX_LIBRARY_VERSION_STRING);
  int length = 0;
  PMPI_Get_library_version(text, &length);
  const std::string_view version = text;
#ifdef OPEN_MPI
  const char* const built = "Open MPI";
  const char* const running = version.starts_with("MPICH") ? "MPICH" : nullptr;
#else
  const char* const built = "MPICH";
  const char* const running = version.starts_with("Open MPI") ? "Open MPI" : nullptr;
#endif
  if (running == nullptr) return;
  std::fprintf(
      stderr,
      "hcomm-mpi: this libhcomm_mpi.so was built for %s, but the program uses %s; build it "
      "again with that MPI\n",
      built, running);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace
