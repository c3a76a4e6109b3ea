"""hcomm for PyTorch.

``torch.distributed.init_process_group("hcomm")`` needs no import of this package. What it holds
goes beyond ``torch.distributed``. Every function blocks, and takes a process group that uses the
hcomm backend, by default the world. Ranks are that group's.
"""

from hcomm import _torch_version

_torch_version.require_the_one_built_against()

from hcomm._afd import AfdConfig, AttentionRank, Batch, ExpertRank  # noqa: E402
from hcomm._backend import register  # noqa: E402
from hcomm._experts import Dispatched, combine, dispatch  # noqa: E402
from hcomm._operators import (  # noqa: E402
    all_reduce,
    all_reduce_add_rms_norm,
    all_to_all_detour,
    counter,
    reduce_scatter_detour,
    zeros,
)

__all__ = [
    "AfdConfig",
    "AttentionRank",
    "Batch",
    "Dispatched",
    "ExpertRank",
    "all_reduce",
    "all_reduce_add_rms_norm",
    "all_to_all_detour",
    "combine",
    "counter",
    "dispatch",
    "reduce_scatter_detour",
    "zeros",
]

register()
