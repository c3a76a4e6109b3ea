"""Times hcomm beside Gloo, in the same processes, after checking that their results agree."""

import argparse
import copy
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

import hcomm
from timer import TimedCalls, time_and_print
from transformer import Transformer

KIB = 1024


def all_reduce(gloo: dist.ProcessGroup, sizes: list[int]) -> None:
    ranks = dist.get_world_size()
    for size in sizes:
        tensor, in_window = torch.zeros(size // 4), hcomm.zeros(size // 4)
        variants: dict[str, partial[Any]] = {
            "Gloo, dist.all_reduce": partial(dist.all_reduce, tensor, group=gloo),
            "hcomm, dist.all_reduce": partial(dist.all_reduce, tensor),
        }
        if size < KIB * KIB:
            name = dist.distributed_c10d._get_default_group().group_name
            variants["hcomm, async_op and wait"] = partial(all_reduce_and_wait, tensor)
            variants["torch.ops.hcomm.all_reduce_"] = partial(
                torch.ops.hcomm.all_reduce_, tensor, name
            )
            variants["hcomm.all_reduce"] = partial(hcomm.all_reduce, tensor)
        else:
            variants["hcomm, dist.all_reduce in a window"] = partial(dist.all_reduce, in_window)
        for variant in variants.values():
            variant.args[0].fill_(dist.get_rank() + 1)
            variant()
            assert variant.args[0].eq(ranks * (ranks + 1) // 2).all()
            variant.args[0].zero_()  # So that the sums stay finite.
        time_and_print(f"AllReduce of {size} bytes of float32", dict(variants))


def all_reduce_and_wait(tensor: Tensor) -> None:
    work = dist.all_reduce(tensor, async_op=True)
    assert work is not None
    work.wait()


def late_rank(gloo: dist.ProcessGroup) -> None:
    """The other ranks fall asleep in the first call, which should not slow the calls after it."""
    milliseconds, calls, tensor = 5, 100, torch.zeros(KIB // 4)

    def step(group: dist.ProcessGroup | None) -> None:
        if dist.get_rank() == 0:
            time.sleep(milliseconds / 1000)
        for _ in range(calls):
            dist.all_reduce(tensor, group=group)

    time_and_print(
        f"A rank is {milliseconds} ms late for {calls} AllReduces of {KIB} bytes",
        {"Gloo": partial(step, gloo), "hcomm": partial(step, None)},
    )


def decode(gloo: dist.ProcessGroup) -> None:
    """One token through a model whose heads and hidden units are divided among the ranks."""
    layers, width, head, context, eps = 12, 768, 64, 256, 1e-6
    torch.manual_seed(0)
    token, gain = torch.randn(1, width), torch.ones(width)
    torch.manual_seed(1 + dist.get_rank())

    def shard(ranks: int) -> list[list[Tensor]]:
        """Each layer's four weights, and its cache."""
        heads = max(1, width // head // ranks)
        share = heads * head
        shapes = [(3 * share, width), (width, share), (4 * share, width), (width, 4 * share)]
        return [
            [
                *(torch.randn(shape) / width**0.5 for shape in shapes),
                torch.randn(2, 1, heads, context, head),
            ]
            for _ in range(layers)
        ]

    own, whole = shard(dist.get_world_size()), shard(1) if dist.get_rank() == 0 else []

    def step(
        reduce_add_norm: Callable[[Tensor, Tensor], None], model: list[list[Tensor]] = own
    ) -> Tensor:
        residual, x = token.clone(), torch.rms_norm(token, [width], gain, eps)
        for qkv, out, up, down, cache in model:
            projected = functional.linear(x, qkv).view(3, 1, -1, 1, head)
            cache[..., -1:, :] = projected[1:]
            attended = functional.scaled_dot_product_attention(projected[0], cache[0], cache[1])
            x = functional.linear(attended.reshape(1, -1), out)
            reduce_add_norm(x, residual)
            x = functional.linear(functional.gelu(functional.linear(x, up)), down)
            reduce_add_norm(x, residual)
        return x

    def in_one_process(threads: int) -> None:
        torch.set_num_threads(threads)
        step(partial(unfused, lambda _: None), whole)
        torch.set_num_threads(1)

    def unfused(reduce: Callable[[Tensor], object], x: Tensor, residual: Tensor) -> None:
        reduce(x)
        x.copy_(torch.rms_norm(residual.add_(x), [width], gain, eps))

    variants = {
        "Gloo, dist.all_reduce": partial(unfused, partial(dist.all_reduce, group=gloo)),
        "hcomm, dist.all_reduce": partial(unfused, dist.all_reduce),
        "hcomm.all_reduce_add_rms_norm": partial(
            hcomm.all_reduce_add_rms_norm, weight=gain, eps=eps
        ),
    }
    if os.environ.get("LOCAL_WORLD_SIZE") != os.environ.get("WORLD_SIZE"):
        del variants["hcomm.all_reduce_add_rms_norm"]  # It needs one host.
    with torch.inference_mode():
        expected, *others = [step(variant) for variant in variants.values()]
        for other in others:
            torch.testing.assert_close(other, expected, rtol=1e-3, atol=1e-3)
        time_and_print(
            f"Tensor-parallel decode step: {layers} layers of {width}, {context} cached tokens",
            {name: partial(step, variant) for name, variant in variants.items()}
            | {
                f"one process, threads: {n}": partial(in_one_process, n)
                for n in (1, dist.get_world_size())
            },
        )


def ddp(gloo: dist.ProcessGroup) -> None:
    torch.manual_seed(0)
    alone = Transformer(words=4096, width=256, layers=4, head_width=64)
    torch.manual_seed(1 + dist.get_rank())
    texts = torch.randint(4096, (2, 65))

    def step(model: torch.nn.Module, optimizer: torch.optim.Optimizer) -> None:
        optimizer.zero_grad()
        model(texts).backward()
        optimizer.step()

    models = {
        name: DistributedDataParallel(copy.deepcopy(alone), process_group=group)
        for name, group in (("Gloo", gloo), ("hcomm", None))
    }
    variants: TimedCalls = {
        name: partial(step, model, torch.optim.SGD(model.parameters(), 0.01))
        for name, model in [*models.items(), ("no communication", alone)]
    }
    for variant in variants.values():
        variant()
    torch.testing.assert_close(models["hcomm"].state_dict(), models["Gloo"].state_dict())
    parameters = sum(each.numel() for each in alone.parameters())
    time_and_print(
        f"DDP step: {parameters / 1e6:.1f} M parameters, 128 tokens for each rank", variants
    )


PARTS: dict[str, Callable[[dist.ProcessGroup], None]] = {
    "small": partial(all_reduce, sizes=[4, KIB, 16 * KIB, 64 * KIB, 256 * KIB]),
    "large": partial(all_reduce, sizes=[4 * KIB * KIB, 64 * KIB * KIB]),
    "late": late_rank,
    "decode": decode,
    "ddp": ddp,
}


def run_parts(parts: list[str]) -> None:
    gloo = dist.new_group(backend="gloo")
    assert isinstance(gloo, dist.ProcessGroup)
    for part in parts:
        PARTS[part](gloo)
    dist.destroy_process_group()


def run_rank(rank: int, ranks: int, parts: list[str], folder: str) -> None:
    torch.set_num_threads(1)  # As under torchrun.
    dist.init_process_group("hcomm", f"file://{folder}/store", rank=rank, world_size=ranks)
    run_parts(parts)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/torch.sh bench", description=__doc__)
    parser.add_argument("--ranks", type=int, default=2, help="how many (default: 2)")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    if options.ranks < 1:
        parser.error("--ranks must be at least 1")
    if "RANK" in os.environ:  # Under torchrun, which may span hosts.
        dist.init_process_group("hcomm")
        run_parts(options.only)
        return 0
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        ranks = [
            multiprocessing.get_context("fork").Process(
                target=run_rank, args=(rank, options.ranks, options.only, folder)
            )
            for rank in range(options.ranks)
        ]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
    return any(process.exitcode for process in ranks)


if __name__ == "__main__":
    raise SystemExit(main())
