! A plain Fortran program, for compare.sh. It is built with `use mpi`, and with `use mpi_f08`.
program collectives
#ifdef F08
  use mpi_f08
  implicit none
  type(MPI_Comm) :: comm
  type(MPI_Datatype) :: absolute
#else
  use mpi
  implicit none
  integer :: comm, absolute
#endif
  integer, parameter :: n = 100
  integer :: rank, ranks, e, i, unit, counts(2), starts(2)
  integer(MPI_ADDRESS_KIND) :: address(1)
  integer, volatile :: whole(2 * n)
  double precision :: send(2 * n), recv(2 * n)
  logical :: flags(2)
  character(16) :: path

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  if (ranks /= 2) call MPI_Abort(MPI_COMM_WORLD, 2, e)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, e)
  write (path, '(a, i0)') 'results.', rank
  open (newunit=unit, file=path)
  send = [(i * (rank + 2), i = 1, 2 * n)]
  whole = [(i - 7 * rank, i = 1, 2 * n)]
  flags = [rank == 0, .true.]
  counts = [3, 5]
  starts = [n, 0]
  recv = 0

  call MPI_Allreduce(send, recv, n, MPI_DOUBLE_PRECISION, MPI_SUM, comm, e)
  write (unit, *) recv, e
  call MPI_Allreduce(MPI_IN_PLACE, flags, 2, MPI_LOGICAL, MPI_LAND, comm, e)
  write (unit, *) flags
  call MPI_Allgather(send, n, MPI_DOUBLE_PRECISION, recv, n, MPI_DOUBLE_PRECISION, comm, e)
  write (unit, *) recv
  call MPI_Reduce_scatter(send, recv, counts, MPI_DOUBLE_PRECISION, MPI_PROD, comm, e)
  write (unit, *) recv
  call MPI_Reduce_scatter_block(send, recv, n, MPI_DOUBLE_PRECISION, MPI_MIN, comm, e)
  write (unit, *) recv
  call MPI_Alltoall(send, n, MPI_DOUBLE_PRECISION, recv, n, MPI_DOUBLE_PRECISION, comm, e)
  write (unit, *) recv
  counts = [3 + rank, 4 + rank]
  call MPI_Alltoallv(send, counts, starts, MPI_DOUBLE_PRECISION, recv, counts, starts, &
                     MPI_DOUBLE_PRECISION, comm, e)
  write (unit, *) recv
  call MPI_Reduce(send, recv, n, MPI_DOUBLE_PRECISION, MPI_SUM, 1, comm, e)
  if (rank == 1) write (unit, *) recv

  call MPI_Get_address(whole, address(1), e)
  call MPI_Type_create_hindexed(1, [n], address, MPI_INTEGER, absolute, e)
  call MPI_Type_commit(absolute, e)
  call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, comm, e)
  call MPI_Type_free(absolute, e)
  write (unit, *) whole
#ifdef F08
  call MPI_Barrier(comm)
#else
  call MPI_Barrier(comm, e)
#endif
  call MPI_Comm_free(comm, e)
  write (unit, *) comm == MPI_COMM_NULL
  close (unit)

  write (path, '(a, i0)') 'expected.', rank
  open (newunit=unit, file=path)
  write (unit, '(a, i0, 3a)') 'hcomm-mpi: rank ', rank, &
    ': took 10 of 10 calls (Allreduce 2/2, Allgather 1/1, Reduce_scatter 1/1, ', &
    'Reduce_scatter_block 1/1, Alltoall 1/1, Alltoallv 1/1, Bcast 1/1, Reduce 1/1, Barrier 1/1)', &
    '; communicators: 1 made, 1 freed'
  close (unit)
  call MPI_Finalize(e)
end program
