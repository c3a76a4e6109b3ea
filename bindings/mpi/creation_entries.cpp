// The entry points that make the commoner kinds of communicator. MPI has just had all the new one's
// ranks together, so they can agree on a counter for Arrivals without a new way to deadlock. Other
// kinds do so at their first call that needs every rank.
//
// As in lifetime_entries.cpp, a call is passed on, and may come through both of its names.
#include "comm_registry.h"
#include "intercept.h"
#include "lifetime.h"
#include "next.h"

namespace hcomm::mpi {
namespace {

int prepareIfMade(int result, const MPI_Comm* made) {
  if (result != MPI_SUCCESS) return result;
  const auto prepare = [&]() -> Outcome {
    stateOf(*made);
    return result;
  };
  return withoutExceptions(*made, prepare).value_or(result);
}

int startWorld(const auto& call, auto... arguments) {
  const auto locked = lockLifetime();
  MPI_Comm world = MPI_COMM_WORLD;
  return prepareIfMade(call(arguments...), &world);
}

}  // namespace
}  // namespace hcomm::mpi

using namespace hcomm::mpi;

int MPI_Init(int* argc, char*** argv) { return startWorld(HCOMM_NEXT(MPI_Init), argc, argv); }
int PMPI_Init(int* argc, char*** argv) { return startWorld(HCOMM_NEXT(PMPI_Init), argc, argv); }

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return startWorld(HCOMM_NEXT(MPI_Init_thread), argc, argv, required, provided);
}
int PMPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return startWorld(HCOMM_NEXT(PMPI_Init_thread), argc, argv, required, provided);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own.
#define HCOMM_WATCH(name, made, parameters, arguments)                            \
  int name parameters { return prepareIfMade(HCOMM_NEXT(name) arguments, made); } \
  int P##name parameters { return prepareIfMade(HCOMM_NEXT(P##name) arguments, made); }
// NOLINTEND(bugprone-macro-parentheses)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs differ in them.
// clang-format off
HCOMM_WATCH(MPI_Comm_dup, made, (MPI_Comm comm, MPI_Comm* made), (comm, made))
HCOMM_WATCH(MPI_Comm_create, made, (MPI_Comm comm, MPI_Group group, MPI_Comm* made),
            (comm, group, made))
HCOMM_WATCH(MPI_Comm_split, made, (MPI_Comm comm, int color, int key, MPI_Comm* made),
            (comm, color, key, made))
HCOMM_WATCH(MPI_Comm_split_type, made,
            (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* made),
            (comm, type, key, info, made))
HCOMM_WATCH(MPI_Cart_create, made,
            (MPI_Comm comm, int ndims, const int* dims, const int* periods, int reorder,
             MPI_Comm* made),
            (comm, ndims, dims, periods, reorder, made))
HCOMM_WATCH(MPI_Cart_sub, made, (MPI_Comm comm, const int* remain, MPI_Comm* made),
            (comm, remain, made))
// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
