// MPI 4's large-count entry points. One rank may call these while another calls the usual ones.
#include "collectives.h"
#include "intercept.h"
#include "next.h"

#if MPI_VERSION >= 4

using namespace hcomm::mpi;

int MPI_Allreduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                    MPI_Op op, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kAllreduce, comm, [&] {
    return allreduce(sendbuf, {recvbuf, count, datatype}, op, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Allreduce_c)(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Allgather_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kAllgather, comm, [&] {
    return allgather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Allgather_c)(sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                               recvtype, comm);
}

int MPI_Reduce_scatter_c(const void* sendbuf, void* recvbuf, const MPI_Count* recvcounts,
                         MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kReduceScatter, comm, [&] {
    return reduceScatter(sendbuf, recvbuf, recvcounts, datatype, op, comm);
  });
  return outcome
             ? *outcome
             : HCOMM_NEXT(MPI_Reduce_scatter_c)(sendbuf, recvbuf, recvcounts, datatype, op, comm);
}

int MPI_Reduce_scatter_block_c(const void* sendbuf, void* recvbuf, MPI_Count recvcount,
                               MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kReduceScatterBlock, comm, [&] {
    return reduceScatterBlock(sendbuf, {recvbuf, recvcount, datatype}, op, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Reduce_scatter_block_c)(sendbuf, recvbuf, recvcount, datatype, op,
                                                          comm);
}

int MPI_Alltoall_c(const void* sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void* recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kAlltoall, comm, [&] {
    return alltoall({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Alltoall_c)(sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                              recvtype, comm);
}

int MPI_Alltoallv_c(const void* sendbuf, const MPI_Count* sendcounts, const MPI_Aint* sdispls,
                    MPI_Datatype sendtype, void* recvbuf, const MPI_Count* recvcounts,
                    const MPI_Aint* rdispls, MPI_Datatype recvtype, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kAlltoallv, comm, [&] {
    return alltoallv({sendbuf, sendcounts, sdispls, sendtype},
                     {recvbuf, recvcounts, rdispls, recvtype}, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Alltoallv_c)(sendbuf, sendcounts, sdispls, sendtype, recvbuf,
                                               recvcounts, rdispls, recvtype, comm);
}

int MPI_Bcast_c(void* buffer, MPI_Count count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kBcast, comm, [&] {
    return bcast({buffer, count, datatype}, root, comm);
  });
  return outcome ? *outcome : HCOMM_NEXT(MPI_Bcast_c)(buffer, count, datatype, root, comm);
}

int MPI_Reduce_c(const void* sendbuf, void* recvbuf, MPI_Count count, MPI_Datatype datatype,
                 MPI_Op op, int root, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kReduce, comm, [&] {
    return reduce(sendbuf, {recvbuf, count, datatype}, op, root, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Reduce_c)(sendbuf, recvbuf, count, datatype, op, root, comm);
}

#endif
