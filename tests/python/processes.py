"""Starts a test's processes, orders them, and gives them networks. It needs no PyTorch."""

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
import time
import traceback
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
FORK = multiprocessing.get_context("fork")
TIME_LIMIT = 60


def run_processes(size, body, killed=()):
    """Calls body(rank) in each process. Those in `killed` must die of SIGKILL."""

    def main(rank):
        try:
            body(rank)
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


def interrupt_soon():
    """Presses Ctrl-C, from another process so that this one's threads play no part."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    subprocess.Popen(["sh", "-c", f"sleep 0.3; kill -INT {os.getpid()}"])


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


class TwoHosts:
    """Two network namespaces, joined by a cable. Each has loopback, and eth0 at its address."""

    ADDRESSES = ("10.98.0.1", "10.98.0.2")

    def __enter__(self):
        probe = ["unshare", "--net", "--mount", "true"]
        if subprocess.run(probe, capture_output=True).returncode != 0:
            pytest.skip("this user cannot make network and mount namespaces")
        hold = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._holders = [subprocess.Popen(hold, **pipes) for _ in self.ADDRESSES]
        for holder in self._holders:
            holder.stdout.readline()
        self._ip(0, f"link add eth0 type veth peer name eth0 netns {self._holders[1].pid}")
        for host, address in enumerate(self.ADDRESSES):
            self._ip(host, f"addr add {address}/24 dev eth0\nlink set eth0 up\nlink set lo up")
        for host in range(2):  # UCX ignores a device until then.
            eventually(lambda host=host: b"state UP" in self._ip(host, "link show eth0"))
        return self

    def __exit__(self, *_):
        for holder in self._holders:
            holder.kill()
            holder.communicate()

    def _ip(self, host, commands):
        enter = functools.partial(self.enter, host)
        return subprocess.check_output(
            ["ip", "-batch", "-"], input=commands.encode(), preexec_fn=enter
        )

    def enter(self, host):
        """Moves this process there. UCX lists devices in /sys, so that is mounted afresh."""
        libc, new_mounts, private_tree = ctypes.CDLL(None), 0x20000, ctypes.c_ulong(0x44000)
        with open(f"/proc/{self._holders[host].pid}/ns/net") as namespace:
            assert libc.setns(namespace.fileno(), 0) == 0
        assert libc.unshare(new_mounts) == libc.mount(None, b"/", None, private_tree, None) == 0
        assert libc.mount(b"sysfs", b"/sys", b"sysfs", ctypes.c_ulong(0), None) == 0
        os.environ["UCX_TLS"] = "tcp,self"
        os.environ.pop("GLOO_SOCKET_IFNAME", None)
