// Fortran's entry points, wherever MPI's own would go straight to PMPI_ and so pass the layer by.
// A rank that did would wait in MPI for peers that wait in hcomm.
//
// mpif.h and `use mpi` call `name_`, and `use mpi_f08` calls `name_f08_`. The arguments are the
// same, except that the second may leave out `error`.
#include <mpi.h>

#include "next.h"

// NOLINTBEGIN(readability-identifier-naming): these are the names that Fortran compilers make.

using namespace hcomm::mpi;

namespace {

using Integer = const MPI_Fint*;

void answer(MPI_Fint* error, int code) {
  if (error != nullptr) *error = code;
}

template <int (*kEnd)(MPI_Comm*)>
void releaseInC(MPI_Fint* comm, MPI_Fint* error) {
  auto handle = PMPI_Comm_f2c(*comm);
  const int code = kEnd(&handle);
  if (code == MPI_SUCCESS) *comm = PMPI_Comm_c2f(handle);
  answer(error, code);
}

void finalizeInC(MPI_Fint* error) { answer(error, MPI_Finalize()); }

}  // namespace

extern "C" {

void mpi_barrier_f08_(Integer comm, MPI_Fint* error) {
  answer(error, MPI_Barrier(PMPI_Comm_f2c(*comm)));
}

// These go on to a PMPI tool's or MPI's own, and the layer sees them when they reach C. MPI's are
// out of reach only if its Fortran library was loaded with RTLD_LOCAL.
void mpi_comm_free_f08_(MPI_Fint* comm, MPI_Fint* error) {
  findNext(__func__, releaseInC<MPI_Comm_free>)(comm, error);
}

void mpi_comm_disconnect_f08_(MPI_Fint* comm, MPI_Fint* error) {
  findNext(__func__, releaseInC<MPI_Comm_disconnect>)(comm, error);
}

void mpi_finalize_f08_(MPI_Fint* error) { findNext(__func__, finalizeInC)(error); }

#ifdef OPEN_MPI  // MPICH's other Fortran calls come through the C entry points.

void mpi_comm_free_(MPI_Fint* comm, MPI_Fint* error) {
  findNext(__func__, releaseInC<MPI_Comm_free>)(comm, error);
}

void mpi_comm_disconnect_(MPI_Fint* comm, MPI_Fint* error) {
  findNext(__func__, releaseInC<MPI_Comm_disconnect>)(comm, error);
}

void mpi_finalize_(MPI_Fint* error) { findNext(__func__, finalizeInC)(error); }

// The variables whose addresses are Fortran's MPI_IN_PLACE and MPI_BOTTOM.
[[gnu::weak]] extern MPI_Fint mpi_fortran_in_place_, mpi_fortran_bottom_;

static void* inC(void* buffer) {
  if (buffer == nullptr) return buffer;
  if (buffer == &mpi_fortran_in_place_) return MPI_IN_PLACE;
  return buffer == &mpi_fortran_bottom_ ? MPI_BOTTOM : buffer;
}

void mpi_allreduce_f08_(void* send, void* recv, Integer count, Integer type, Integer op,
                        Integer comm, MPI_Fint* error) {
  answer(error, MPI_Allreduce(inC(send), inC(recv), *count, PMPI_Type_f2c(*type), PMPI_Op_f2c(*op),
                              PMPI_Comm_f2c(*comm)));
}

void mpi_reduce_f08_(void* send, void* recv, Integer count, Integer type, Integer op, Integer root,
                     Integer comm, MPI_Fint* error) {
  answer(error, MPI_Reduce(inC(send), inC(recv), *count, PMPI_Type_f2c(*type), PMPI_Op_f2c(*op),
                           *root, PMPI_Comm_f2c(*comm)));
}

void mpi_reduce_scatter_f08_(void* send, void* recv, Integer counts, Integer type, Integer op,
                             Integer comm, MPI_Fint* error) {
  answer(error, MPI_Reduce_scatter(inC(send), inC(recv), counts, PMPI_Type_f2c(*type),
                                   PMPI_Op_f2c(*op), PMPI_Comm_f2c(*comm)));
}

void mpi_reduce_scatter_block_f08_(void* send, void* recv, Integer count, Integer type, Integer op,
                                   Integer comm, MPI_Fint* error) {
  answer(error, MPI_Reduce_scatter_block(inC(send), inC(recv), *count, PMPI_Type_f2c(*type),
                                         PMPI_Op_f2c(*op), PMPI_Comm_f2c(*comm)));
}

void mpi_allgather_f08_(void* send, Integer sendCount, Integer sendType, void* recv,
                        Integer recvCount, Integer recvType, Integer comm, MPI_Fint* error) {
  answer(error, MPI_Allgather(inC(send), *sendCount, PMPI_Type_f2c(*sendType), inC(recv),
                              *recvCount, PMPI_Type_f2c(*recvType), PMPI_Comm_f2c(*comm)));
}

void mpi_alltoall_f08_(void* send, Integer sendCount, Integer sendType, void* recv,
                       Integer recvCount, Integer recvType, Integer comm, MPI_Fint* error) {
  answer(error, MPI_Alltoall(inC(send), *sendCount, PMPI_Type_f2c(*sendType), inC(recv), *recvCount,
                             PMPI_Type_f2c(*recvType), PMPI_Comm_f2c(*comm)));
}

void mpi_alltoallv_f08_(void* send, Integer sendCounts, Integer sendStarts, Integer sendType,
                        void* recv, Integer recvCounts, Integer recvStarts, Integer recvType,
                        Integer comm, MPI_Fint* error) {
  answer(error,
         MPI_Alltoallv(inC(send), sendCounts, sendStarts, PMPI_Type_f2c(*sendType), inC(recv),
                       recvCounts, recvStarts, PMPI_Type_f2c(*recvType), PMPI_Comm_f2c(*comm)));
}

void mpi_bcast_f08_(void* buffer, Integer count, Integer type, Integer root, Integer comm,
                    MPI_Fint* error) {
  answer(error, MPI_Bcast(inC(buffer), *count, PMPI_Type_f2c(*type), *root, PMPI_Comm_f2c(*comm)));
}

[[gnu::alias("mpi_allreduce_f08_")]] decltype(mpi_allreduce_f08_) mpi_allreduce_;
[[gnu::alias("mpi_reduce_f08_")]] decltype(mpi_reduce_f08_) mpi_reduce_;
[[gnu::alias("mpi_reduce_scatter_f08_")]] decltype(mpi_reduce_scatter_f08_) mpi_reduce_scatter_;
[[gnu::alias("mpi_reduce_scatter_block_f08_")]] decltype(mpi_reduce_scatter_block_f08_)
    mpi_reduce_scatter_block_;
[[gnu::alias("mpi_allgather_f08_")]] decltype(mpi_allgather_f08_) mpi_allgather_;
[[gnu::alias("mpi_alltoall_f08_")]] decltype(mpi_alltoall_f08_) mpi_alltoall_;
[[gnu::alias("mpi_alltoallv_f08_")]] decltype(mpi_alltoallv_f08_) mpi_alltoallv_;
[[gnu::alias("mpi_bcast_f08_")]] decltype(mpi_bcast_f08_) mpi_bcast_;
[[gnu::alias("mpi_barrier_f08_")]] decltype(mpi_barrier_f08_) mpi_barrier_;

#endif

}  // extern "C"

// NOLINTEND(readability-identifier-naming)
