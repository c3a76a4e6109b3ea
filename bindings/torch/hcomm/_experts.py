"""Expert parallelism: dispatch and combine."""

from dataclasses import dataclass, field

import torch
import torch.distributed as dist

from hcomm import _C
from hcomm._arguments import as_ids, require, resolve

_FLOAT8_CHANNELS_PER_SCALE = 128


@dataclass(frozen=True)
class Dispatched:
    """What a dispatch brought to this rank's experts, and the way back for any number of combines.

    Attributes:
        x: ``[rows, hidden]``, ordered by expert, then source rank, then token.
        scales: For quantised rows, in float32: ``[rows, 1]`` for int8, and one for each 128
            channels for float8. A value is about its element times its scale. Otherwise None.
        expert_counts: How many of the rows each of this rank's experts got.
    """

    x: torch.Tensor
    scales: torch.Tensor | None
    expert_counts: list[int]
    _routing: _C.Routing = field(repr=False)
    _ids_shape: tuple[int, ...] = field(repr=False)


def dispatch(
    x: torch.Tensor,
    expert_ids: torch.Tensor,
    experts: int,
    *,
    quantize: torch.dtype | None = None,
    group: dist.ProcessGroup | None = None,
) -> Dispatched:
    """Sends each row of ``x[tokens, hidden]`` to the experts in ``expert_ids[tokens, topk]``.

    It is a collective. Expert g lives on rank ``g // (experts // ranks)``, and -1 names none. Any
    other id out of range is a ValueError on every rank. ``tokens`` may differ by rank, and may be
    0. ``quantize`` may be ``torch.int8`` or ``torch.float8_e4m3fn``.
    """
    group = resolve(group)
    require("x", x, (None, None))
    require("expert_ids", expert_ids, (len(x), None))
    if experts < 1 or experts % group.size():
        raise ValueError(f"hcomm: {experts} experts cannot be spread over {group.size()} ranks")
    if quantize not in (None, torch.int8, torch.float8_e4m3fn):
        raise ValueError(f"hcomm: quantize is {quantize}, not torch.int8 or torch.float8_e4m3fn")
    ids = as_ids("expert_ids", expert_ids)
    hidden = x.shape[1]

    rows = x.new_empty(_C.count_rows(ids, experts, group.group_name), hidden, dtype=quantize)
    scales = None
    if quantize is not None:
        per_row = 1 if quantize == torch.int8 else -(-hidden // _FLOAT8_CHANNELS_PER_SCALE)
        scales = x.new_empty(len(rows), per_row, dtype=torch.float32)
    counts = x.new_empty(experts // group.size(), dtype=torch.int64)
    routing = _C.dispatch(x, ids, experts, rows, scales, counts, group.group_name)
    return Dispatched(rows, scales, counts.tolist(), routing, tuple(ids.shape))


def combine(x: torch.Tensor, dispatched: Dispatched, weights: torch.Tensor) -> torch.Tensor:
    """Brings the experts' results back, and returns each token's weighted sum, ``[tokens, width]``.

    It is a collective. ``x[rows, width]`` has a row for each of ``dispatched.x``, in any float of
    up to 32 bits, and ``weights`` has the shape of the dispatch's ids. The sum is made in float32,
    in top-k order, and rounded once. A token without an expert gets zeros.
    """
    require("x", x, (len(dispatched.x), None))
    require("weights", weights, dispatched._ids_shape)
    y = x.new_empty(len(weights), x.shape[1])
    dispatched._routing.combine(y, x, weights.float())
    return y
