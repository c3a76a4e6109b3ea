from datetime import timedelta

from torch import Tensor, dtype
from torch._C._distributed_c10d import Backend, ReduceOp

def make_unique_id() -> bytes: ...
def join(
    unique_id: bytes, rank: int, size: int, timeout: timedelta, group: str, label: str, /
) -> Backend: ...
def prepare_for_exit() -> None: ...
def counter(name: str, group: str, /) -> int: ...
def zeros(shape: list[int], dtype: dtype, group: str, /) -> Tensor: ...
def all_reduce(tensor: Tensor, group: str, /) -> None: ...
def all_reduce_add_rms_norm(
    tensor: Tensor, residual: Tensor, weight: Tensor, eps: float, group: str, /
) -> None: ...
def all_to_all_detour(output: Tensor, input: Tensor, members: list[int], group: str, /) -> None: ...
def reduce_scatter_detour(
    output: Tensor,
    input: Tensor,
    members: list[int],
    op: ReduceOp | ReduceOp.RedOpType,
    group: str,
    /,
) -> None: ...

class Afd:
    def send_tokens(self, x: Tensor, ids: Tensor | None, scales: Tensor | None, /) -> None: ...
    def receive_tokens(self, x: Tensor, ids: Tensor, scales: Tensor, sizes: Tensor, /) -> None: ...
    def send_answers(self, x: Tensor, /) -> None: ...
    def receive_answers(self, x: Tensor, /) -> None: ...

def make_afd(
    expert_ranks: int,
    max_tokens: int,
    hidden: int,
    topk: int,
    depth: int,
    send_dtype: dtype,
    return_dtype: dtype,
    group: str,
    /,
) -> Afd: ...

class Routing:
    def combine(self, y: Tensor, rows: Tensor, weights: Tensor, /) -> None: ...

def count_rows(ids: Tensor, experts: int, group: str, /) -> int: ...
def dispatch(
    x: Tensor,
    ids: Tensor,
    experts: int,
    rows: Tensor,
    scales: Tensor | None,
    expert_counts: Tensor,
    group: str,
    /,
) -> Routing: ...
