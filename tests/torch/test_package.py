"""The Python package's windows and all-reduce operators."""

from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import distribute_tensor, init_device_mesh

import hcomm
from support import assert_same, everyones, on_ranks, values


def shared_mappings():
    return Path("/proc/self/maps").read_text().count("memfd:")


@on_ranks(2)
def test_a_tensor_in_a_window_is_reduced_without_staging_and_outlives_its_group():
    def bytes_written(tensor):
        before = hcomm.counter("bytes_written")
        dist.all_reduce(tensor.copy_(values(dist.get_rank(), 2048, 2048)))
        assert_same(tensor, sum(everyones(2048, 2048)))
        return hcomm.counter("bytes_written") - before

    tensor = hcomm.zeros([2048, 2048])
    assert_same(tensor, torch.zeros(2048, 2048))
    assert bytes_written(tensor) == tensor.nbytes < bytes_written(torch.empty_like(tensor))
    expected = tensor.clone()
    dist.destroy_process_group()
    assert_same(tensor, expected)


@on_ranks(2)
def test_a_window_that_one_rank_cannot_allocate_fails_on_all_and_spares_the_group():
    rank = dist.get_rank()
    with pytest.raises(dist.DistBackendError, match="memory" if rank == 1 else "rank 1 "):
        hcomm.zeros(1 << 50 if rank == 1 else 1)
    tensor = hcomm.zeros(4).fill_(1)
    dist.all_reduce(tensor)
    assert tensor.eq(2).all()


@on_ranks(2)
def test_windows_go_once_every_rank_has_dropped_them():
    rank = dist.get_rank()
    lasting = hcomm.zeros(1 << 22)
    kept = [hcomm.zeros(1 << 22)][: 1 - rank]
    before = shared_mappings()
    for size in range(20):
        assert hcomm.zeros(size * rank, dtype=torch.int8).shape == (size * rank,)
    assert shared_mappings() <= before + 3  # The last one, which is mapped thrice.
    tensor = (kept[0] if kept else lasting).fill_(1)
    dist.all_reduce(tensor)
    assert tensor.eq(2).all()


@on_ranks()
def test_all_reduce_as_a_function_and_as_an_operator():
    rank, given = dist.get_rank(), everyones(3, 5, dtype=torch.bfloat16)
    first, second = given[rank].clone(), given[rank].clone().t()
    hcomm.all_reduce(first)
    torch.ops.hcomm.all_reduce_(second, dist.group.WORLD.group_name)
    assert_same((first, second.t()), (sum(given), sum(given)))

    whole = distribute_tensor(torch.ones(6, 2), init_device_mesh("cpu", (3,)))
    with pytest.raises(ValueError, match="use to_local"):
        hcomm.all_reduce(whole.t())

    pair, gloo = dist.new_group([0, 2]), dist.new_group(backend="gloo")
    with pytest.raises(ValueError, match="does not use the hcomm backend"):
        hcomm.all_reduce(first, gloo)
    if rank == 1:
        with pytest.raises(ValueError, match="not a member"):
            hcomm.all_reduce(first, pair)
    else:
        hcomm.all_reduce(first, pair)
        assert_same(first, 2 * sum(given))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@on_ranks()
def test_all_reduce_add_rms_norm(dtype):
    given = everyones(2, 7, 300, dtype=dtype)
    start, weight = values(7, 2, 7, 300, dtype=dtype), values(8, 300, dtype=dtype) / 4
    tensor, residual = given[dist.get_rank()].clone(), start.mT.contiguous().mT
    hcomm.all_reduce_add_rms_norm(tensor, residual, weight, 0.5)
    assert_same(residual, start + sum(given))
    normalized = torch.rms_norm(residual.double(), [300], weight.double(), 0.5)
    torch.testing.assert_close(tensor, normalized.to(dtype))

    with pytest.raises(ValueError, match=r"weight \[hidden\]"):
        hcomm.all_reduce_add_rms_norm(tensor, residual, weight[1:], 0.5)
    with pytest.raises(ValueError, match="one dtype"):
        hcomm.all_reduce_add_rms_norm(tensor, residual.double(), weight, 0.5)


@on_ranks(2)
def test_the_operators_compile_into_one_graph():
    def layer(x, residual, weight):
        x = x * 2
        hcomm.all_reduce(x)
        x = x + 1
        hcomm.all_reduce_add_rms_norm(x, residual, weight, 1e-6)
        return x, residual

    def inputs():
        return values(dist.get_rank(), 4, 8), values(5, 4, 8), values(6, 8)

    compiled = torch.compile(layer, backend="aot_eager", fullgraph=True)
    assert_same(compiled(*inputs()), layer(*inputs()))
