"""Hands a new communicator's id from rank 0 to the others, through a process group's store.

Group names repeat, after destroy_process_group and after torchrun restarts a job, so any key with
a fixed name may be left from before, in whatever state a killed rank left it. Hence a handshake:

    a member    sets hello/RANK to a fresh word
    rank 0      sets WORD to a fresh word of its own, SESSION, for each word that it finds there
    the member  sets SESSION/RANK to its host
    rank 0      sets SESSION to the id once all have, or to why there is none

A stale hello only gets an answer that nobody reads.
"""

import os
import secrets
import socket
import time
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist
from torch._C._distributed_c10d import Store

from hcomm import _C

_ID, _REFUSAL = b"+", b"-"


def agree_on_id(store: Store, rank: int, size: int, timeout: timedelta, label: str) -> bytes:
    """Returns the same fresh id on every rank, or raises DistBackendError."""
    outcome = _lead(store, size, timeout) if rank == 0 else _follow(store, rank, timeout)
    if outcome.startswith(_REFUSAL):
        raise dist.DistBackendError(f"{label}: {outcome[1:].decode()}")
    return outcome[1:]


def _host() -> str:
    """Equal for processes that can reach each other's abstract sockets, then a name for people."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        key = f"{boot}/{os.readlink('/proc/self/ns/net')}"
    except OSError:
        key = socket.gethostname()
    return f"{key} {socket.gethostname()}"


def _follow(store: Store, rank: int, timeout: timedelta) -> bytes:
    word = secrets.token_hex(16)
    store.set(f"hello/{rank}", word)
    try:
        store.wait([word], timeout)
    except RuntimeError as error:
        return _REFUSAL + f"rank 0 did not come to make the group: {error}".encode()
    session = store.get(word).decode()
    store.set(f"{session}/{rank}", _host())
    # Rank 0 began earlier, so it has time to say who is missing. Zero is no limit.
    store.wait([session], timeout + timedelta(seconds=1) if timeout else timeout)
    return store.get(session)


def _lead(store: Store, size: int, timeout: timedelta) -> bytes:
    session = secrets.token_hex(16)
    outcome = _judge(_await_hosts(store, session, size, timeout), size, timeout)
    store.set(session, outcome)  # type: ignore[arg-type]  # It takes bytes too.
    return outcome


def _await_hosts(store: Store, session: str, size: int, timeout: timedelta) -> dict[int, str]:
    hosts = {0: _host()}
    answered = set()
    start = time.monotonic()
    while True:
        for rank in set(range(size)) - hosts.keys():
            if store.check([f"{session}/{rank}"]):
                hosts[rank] = store.get(f"{session}/{rank}").decode()
            elif store.check([f"hello/{rank}"]):
                word = store.get(f"hello/{rank}").decode()
                if word not in answered:
                    answered.add(word)
                    store.set(word, session)
        waited = time.monotonic() - start
        if len(hosts) == size or 0 < timeout.total_seconds() <= waited:
            return hosts
        time.sleep(min(waited / 8, 0.05))


def _judge(hosts: dict[int, str], size: int, timeout: timedelta) -> bytes:
    if absent := [str(rank) for rank in range(size) if rank not in hosts]:
        why = f"rank {', '.join(absent)} of {size} did not join in {timeout.total_seconds():g} s"
        return _REFUSAL + why.encode()
    here, name = hosts[0].split(" ", 1)
    for rank, host in sorted(hosts.items()):
        there, other_name = host.split(" ", 1)
        if there != here:
            why = (
                f"a group's ranks must share one host and network namespace, but rank 0 (on {name})"
                f" and rank {rank} (on {other_name}) do not. Use Gloo for groups that span hosts"
            )
            return _REFUSAL + why.encode()
    return _ID + _C.make_unique_id()
