// The C entry points of the collectives. Each passes on a call that hcomm doesn't take.
#include "collectives.h"
#include "intercept.h"
#include "next.h"

using namespace hcomm::mpi;

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kAllreduce, comm, [&] {
    return allreduce(sendbuf, {recvbuf, count, datatype}, op, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Allreduce)(sendbuf, recvbuf, count, datatype, op, comm);
}

int MPI_Allgather(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                  int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kAllgather, comm, [&] {
    return allgather({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Allgather)(sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                             recvtype, comm);
}

int MPI_Reduce_scatter(const void* sendbuf, void* recvbuf, const int* recvcounts,
                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kReduceScatter, comm, [&] {
    return reduceScatter(sendbuf, recvbuf, recvcounts, datatype, op, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Reduce_scatter)(sendbuf, recvbuf, recvcounts, datatype, op, comm);
}

int MPI_Reduce_scatter_block(const void* sendbuf, void* recvbuf, int recvcount,
                             MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kReduceScatterBlock, comm, [&] {
    return reduceScatterBlock(sendbuf, {recvbuf, recvcount, datatype}, op, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Reduce_scatter_block)(sendbuf, recvbuf, recvcount, datatype, op,
                                                        comm);
}

int MPI_Alltoall(const void* sendbuf, int sendcount, MPI_Datatype sendtype, void* recvbuf,
                 int recvcount, MPI_Datatype recvtype, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kAlltoall, comm, [&] {
    return alltoall({sendbuf, sendcount, sendtype}, {recvbuf, recvcount, recvtype}, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Alltoall)(sendbuf, sendcount, sendtype, recvbuf, recvcount,
                                            recvtype, comm);
}

int MPI_Alltoallv(const void* sendbuf, const int* sendcounts, const int* sdispls,
                  MPI_Datatype sendtype, void* recvbuf, const int* recvcounts, const int* rdispls,
                  MPI_Datatype recvtype, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kAlltoallv, comm, [&] {
    return alltoallv({sendbuf, sendcounts, sdispls, sendtype},
                     {recvbuf, recvcounts, rdispls, recvtype}, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Alltoallv)(sendbuf, sendcounts, sdispls, sendtype, recvbuf,
                                             recvcounts, rdispls, recvtype, comm);
}

int MPI_Bcast(void* buffer, int count, MPI_Datatype datatype, int root, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kBcast, comm, [&] {
    return bcast({buffer, count, datatype}, root, comm);
  });
  return outcome ? *outcome : HCOMM_NEXT(MPI_Bcast)(buffer, count, datatype, root, comm);
}

int MPI_Reduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
               int root, MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kReduce, comm, [&] {
    return reduce(sendbuf, {recvbuf, count, datatype}, op, root, comm);
  });
  return outcome ? *outcome
                 : HCOMM_NEXT(MPI_Reduce)(sendbuf, recvbuf, count, datatype, op, root, comm);
}

int MPI_Barrier(MPI_Comm comm) {
  const Outcome outcome = intercept(Collective::kBarrier, comm, [&] { return barrier(comm); });
  return outcome ? *outcome : HCOMM_NEXT(MPI_Barrier)(comm);
}
