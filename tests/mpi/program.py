"""A plain mpi4py program, for compare.sh."""

from array import array
from pathlib import Path

from mpi4py import MPI


def sum_less_product(first: MPI.memory, second: MPI.memory, _: MPI.Datatype) -> None:
    left, right = memoryview(first).cast("q"), memoryview(second).cast("q")
    for index, value in enumerate(left):
        right[index] += value - value * right[index]


def run(comm: MPI.Intracomm) -> list[object]:
    rank, size, count = comm.Get_rank(), comm.Get_size(), 100
    send = array("q", [(index + 1) * (rank + 2) % 89 for index in range(2 * count * size)])
    results: list[object] = []

    def output() -> "array[int]":
        results.append(recv := array("q", [-1] * len(send)))
        return recv

    spaced = MPI.LONG_LONG.Create_resized(0, 16).Commit()
    own = spaced if rank == 0 else MPI.LONG_LONG
    counts = [(rank + peer) % 3 for peer in range(size)]
    operator = MPI.Op.Create(sum_less_product, commute=True)

    comm.Allreduce(send, output())
    comm.Allreduce(send, output(), operator)
    comm.Allreduce(MPI.IN_PLACE, send, MPI.BXOR)
    comm.Allgather([send, count, own], [output(), count, MPI.LONG_LONG])
    comm.Reduce_scatter(send, [output(), 2 * count, MPI.LONG_LONG], [2 * count] * size)
    comm.Reduce_scatter_block(send, [output(), 2 * count, MPI.LONG_LONG])
    comm.Alltoall([send, count, MPI.LONG_LONG], [output(), count, own])
    comm.Alltoallv([send, counts, own], [output(), counts, MPI.LONG_LONG])
    comm.Bcast([send if rank == 1 else output(), count, own], root=1)
    comm.Reduce(send, output() if rank == 0 else None, MPI.MIN)
    comm.Barrier()
    # An object is its length and then its pickle, of which only the second is long enough to take.
    results.append(comm.bcast({"rank": rank, "text": "x" * 1000}))

    operator.Free()
    spaced.Free()
    return results


def main() -> None:
    world = MPI.COMM_WORLD
    rank = world.Get_rank()
    backwards = world.Split(0, -rank)
    results = run(world) + run(backwards)
    backwards.Free()
    Path(f"results.{rank}").write_text("".join(f"{each}\n" for each in results))
    Path(f"expected.{rank}").write_text(
        f"hcomm-mpi: rank {rank}: took 22 of 26 calls (Allreduce 4/6, Allgather 2/2, "
        "Reduce_scatter 2/2, Reduce_scatter_block 2/2, Alltoall 2/2, Alltoallv 2/2, Bcast 4/6, "
        "Reduce 2/2, Barrier 2/2); communicators: 2 made, 1 freed\n"
    )


if __name__ == "__main__":
    main()
