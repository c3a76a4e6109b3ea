"""Checks of what the package's functions are given."""

import torch
import torch.distributed as dist
from torch.autograd import forward_ad


def resolve(group: dist.ProcessGroup | None) -> dist.ProcessGroup:
    if group is None:
        group = dist.group.WORLD
        if group is None:
            raise ValueError('hcomm: call torch.distributed.init_process_group("hcomm") first')
    elif isinstance(group, int):  # What new_group gives to the others.
        raise ValueError("hcomm: this rank is not a member of the group")
    return group


def require(
    name: str, tensor: torch.Tensor, shape: tuple[int | None, ...], dtype: torch.dtype | None = None
) -> None:
    """None stands for any size or dtype."""
    if tensor.dim() != len(shape) or any(
        size not in (None, given) for size, given in zip(shape, tensor.shape, strict=True)
    ):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise ValueError(f"hcomm: {name} must be [{wanted}], but is {list(tensor.shape)}")
    if dtype not in (None, tensor.dtype):
        raise ValueError(f"hcomm: {name} must be {dtype}, but is {tensor.dtype}")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"hcomm: {name} requires a gradient, which this operator cannot give; "
            "use torch.no_grad() or detach()"
        )
    require_no_tangent(name, tensor)


def require_no_tangent(name: str, tensor: torch.Tensor) -> None:
    if forward_ad.unpack_dual(tensor).tangent is not None:  # type: ignore[no-untyped-call]
        raise ValueError(
            f"hcomm: {name} has a forward-mode tangent, which this operator cannot carry; "
            "use detach()"
        )


def as_ids(name: str, ids: torch.Tensor) -> torch.Tensor:
    """Takes what torch.topk gives. An id that is out of range stays so."""
    if ids.dtype == torch.int64:
        limits = torch.iinfo(torch.int32)
        return ids.clamp(limits.min, limits.max).int()
    if ids.dtype != torch.int32:
        raise ValueError(f"hcomm: {name} must be torch.int32 or torch.int64, but is {ids.dtype}")
    return ids
