"""Makes "hcomm" a backend of torch.distributed."""

import atexit
import functools

import torch.distributed as dist
from torch._C._distributed_c10d import Backend, _DistributedBackendOptions

from hcomm import _C
from hcomm._rendezvous import agree_on_id


def _create(group: _DistributedBackendOptions, _options: object) -> Backend:
    """Only the group's members call it. Any options are for another device's backend."""
    rank, size, members = group.group_rank, group.group_size, group.global_ranks_in_group
    label = "hcomm"
    if members and members != list(range(size)):  # An error's message counts ranks in the group.
        label += f", in the group whose ranks 0 to {size - 1} are the global ranks {members}"
    unique_id = agree_on_id(group.store, rank, size, group.timeout, label)
    return _C.join(unique_id, rank, size, group.timeout, group.group_id, label)


class _Exit:
    """Keeps futures working for the atexit handlers that run after ours.

    atexit drops its handlers once all have run, which is just before other threads lose the GIL
    for good. multiprocessing also drops them, without running them, in a new child.
    """

    _begun = False

    def begin(self) -> None:
        self._begun = True
        _C.abort_busy_groups()

    def __del__(self) -> None:
        if self._begun:
            _C.prepare_for_exit()


@functools.cache
def register() -> None:
    """The package's entry point in ``torch.distributed.backends``."""
    dist.Backend.register_backend("hcomm", _create, extended_api=True, devices=["cpu"])
    atexit.register(_Exit().begin)
