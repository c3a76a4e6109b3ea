"""Runs a test on several ranks, which are forked so that each needn't import PyTorch again."""

import contextlib
import ctypes
import fcntl
import functools
import multiprocessing
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
import traceback
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.tensor  # Or else each rank's first comparison would import it.

SOURCE = Path(__file__).resolve().parents[2]
FORK = multiprocessing.get_context("fork")
TIME_LIMIT = 60


def run_ranks(size, body, killed=()):
    """Calls body(rank, store) in each process. Those in `killed` must die of SIGKILL."""
    with tempfile.TemporaryDirectory() as folder:

        def main(rank):
            try:
                body(rank, dist.FileStore(f"{folder}/store", -1))
            except BaseException:
                traceback.print_exc()
                sys.exit(1)

        ranks = [FORK.Process(target=main, args=(rank,)) for rank in range(size)]
        for process in ranks:
            process.start()
        deadline = time.monotonic() + 2 * TIME_LIMIT
        for process in ranks:
            process.join(max(0, deadline - time.monotonic()))
        codes = [process.exitcode for process in ranks]
        for process in ranks:
            process.kill()
            process.join()
    assert codes == [-signal.SIGKILL if rank in killed else 0 for rank in range(size)]


def init(rank, size, store, seconds=TIME_LIMIT):
    timeout = timedelta(seconds=seconds)
    dist.init_process_group("hcomm", store=store, rank=rank, world_size=size, timeout=timeout)


def on_ranks(size=3, killed=()):
    """Makes a test run in every rank of a new world."""

    def decorate(test):
        @functools.wraps(test)
        def launch(**fixtures):
            def body(rank, store):
                init(rank, size, store)
                test(**fixtures)
                if dist.is_initialized():
                    dist.destroy_process_group()

            run_ranks(size, body, killed)

        return launch

    return decorate


class Signals:
    """Orders the ranks without hcomm. Make it before they are forked."""

    def __init__(self, folder):
        self.folder = folder

    def give(self, name):
        (self.folder / name).touch()

    def take(self, *names):
        eventually(lambda: all((self.folder / name).exists() for name in names))


def eventually(condition):
    deadline = time.monotonic() + TIME_LIMIT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def values(rank, *shape, dtype=torch.float32, salt=0):
    """What a rank contributes: small whole numbers, which every type adds exactly."""
    generator = torch.Generator().manual_seed(1000 * salt + rank)
    if dtype.is_complex:
        return torch.view_as_complex(values(rank, *shape, 2, dtype=dtype.to_real(), salt=salt))
    low, high = (0, 2) if dtype == torch.bool else (1, 6)
    return torch.randint(low, high, shape, generator=generator).to(dtype)


def everyones(*shape, **options):
    return [values(rank, *shape, **options) for rank in range(dist.get_world_size())]


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def enter_private_network():
    """Moves this process to a network that has only loopback. Returns whether it was allowed to."""
    new_user, new_net, set_flags, up = 0x10000000, 0x40000000, 0x8914, 1
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None).unshare(new_net if user == 0 else new_net | new_user) != 0:
        return False
    if user != 0:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up))
    return True


def run(*command, timeout=300, **options):
    """Returns the command's output. If it fails, the test does and shows all that it wrote."""
    with subprocess.Popen(
        [str(word) for word in command],
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
        **options,
    ) as process:
        try:
            output = process.communicate(timeout=timeout)[0]
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
    assert process.returncode == 0, output
    return output


def torchrun(*arguments, python=sys.executable, **options):
    """On 2 ranks. Its store listens on every interface, so it gets a network of its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [python, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    return run(*launcher, *address, *arguments, preexec_fn=enter_private_network, **options)
