"""Windows, the all-reduce operators, the detours and the counters."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
import torch.distributed as dist

from hcomm import _C
from hcomm._arguments import require_no_tangent, resolve


def zeros(
    shape: int | Sequence[int],
    *,
    dtype: torch.dtype | None = None,
    group: dist.ProcessGroup | None = None,
) -> torch.Tensor:
    """A tensor in a window, which the group's large collectives read and write without staging.

    Every rank of the group calls it, in the same order as their other collectives. The shapes may
    differ. The tensor and its views work everywhere, and may outlive the group. It cannot be
    resized, and stays shared with children that are forked.
    """
    sizes = [shape] if isinstance(shape, int) else list(shape)
    return _C.zeros(sizes, dtype or torch.get_default_dtype(), resolve(group).group_name)


def all_reduce(tensor: torch.Tensor, group: dist.ProcessGroup | None = None) -> None:
    """Sums the tensor over the ranks in place, like ``dist.all_reduce`` but with less overhead.

    A gradient passes through it unchanged, as after a row-parallel layer. Under ``torch.compile``
    it is the operator ``torch.ops.hcomm.all_reduce_``.
    """
    if torch.compiler.is_compiling():
        torch.ops.hcomm.all_reduce_(tensor, resolve(group).group_name)
    else:
        _C.all_reduce(tensor, resolve(group).group_name)


def all_reduce_add_rms_norm(
    tensor: torch.Tensor,
    residual: torch.Tensor,
    weight: torch.Tensor,
    eps: float,
    group: dist.ProcessGroup | None = None,
) -> None:
    """The step after a tensor-parallel layer, in one pass and in place::

        residual += the sum of every rank's tensor
        tensor = rms_norm(residual, weight.shape, weight, eps)

    The first two are ``[..., hidden]`` and the weight is ``[hidden]``, all float32, float16 or
    bfloat16. The residual must be the same on every rank. Each line is computed in float32 and
    rounded once. The gradients are those of these two lines, with the other ranks' tensors as
    constants. Under ``torch.compile`` it is the operator
    ``torch.ops.hcomm.all_reduce_add_rms_norm_``.
    """
    name = resolve(group).group_name
    if torch.compiler.is_compiling():
        torch.ops.hcomm.all_reduce_add_rms_norm_(tensor, residual, weight, eps, name)
    else:
        _C.all_reduce_add_rms_norm(tensor, residual, weight, eps, name)


class _WriteWithoutGradient(torch.autograd.Function):
    """Refuses in the backward pass, so that a program which makes none needs no ``no_grad``."""

    @staticmethod
    def forward(
        ctx: Any, output: torch.Tensor, _input: torch.Tensor, write: Callable[[], None]
    ) -> torch.Tensor:
        write()
        ctx.mark_dirty(output)
        return output

    @staticmethod
    def backward(_ctx: Any, *_gradients: Any) -> NoReturn:
        raise RuntimeError("hcomm: a detour cannot give a gradient for its input; use detach()")


def _detour(
    run: Callable[..., None],
    output: torch.Tensor,
    input: torch.Tensor,
    members: Sequence[int],
    group: dist.ProcessGroup,
    *options: object,
) -> None:
    def write() -> None:
        run(output, input, list(members), *options, group.group_name)

    require_no_tangent("output", output)
    require_no_tangent("input", input)
    if input.requires_grad and torch.is_grad_enabled() and group.rank() in members:
        _WriteWithoutGradient.apply(output, input, write)
    else:
        write()


def all_to_all_detour(
    output: torch.Tensor,
    input: torch.Tensor,
    members: Sequence[int],
    group: dist.ProcessGroup | None = None,
) -> None:
    """``all_to_all_single`` among ``members``, over every path that the group's topology has.

    Chunk i of both tensors belongs to ``members[i]``. The other ranks are relays: they need not
    call, and nothing happens if they do. A backward pass to the input is an error.
    """
    _detour(_C.all_to_all_detour, output, input, members, resolve(group))


def reduce_scatter_detour(
    output: torch.Tensor,
    input: torch.Tensor,
    members: Sequence[int],
    op: dist.ReduceOp | dist.ReduceOp.RedOpType = dist.ReduceOp.SUM,
    group: dist.ProcessGroup | None = None,
) -> None:
    """``reduce_scatter_single`` among ``members``, over every path that the group's topology has.

    Chunk i of the input goes to ``members[i]``, and the reduction folds in the list's order. The
    other ranks are relays: they need not call, and nothing happens if they do. A backward pass to
    the input is an error.
    """
    _detour(_C.reduce_scatter_detour, output, input, members, resolve(group), op)


def counter(name: str, group: dist.ProcessGroup | None = None) -> int:
    """One of this rank's running totals in the group, such as ``"bytes_written"``."""
    return _C.counter(name, resolve(group).group_name)
