"""Times calls that do the same work, alternating so that the machine's noise affects all alike."""

import statistics
import time
from collections.abc import Callable

import torch
import torch.distributed as dist

TimedCalls = dict[str, Callable[[], object]]

ROUNDS = 7
SECONDS_PER_SAMPLE = 0.04


def _seconds_per_call(action: Callable[[], object], calls: int) -> float:
    """Returns the slowest rank's time, so that every rank gets the same answer."""
    dist.barrier()
    start = time.perf_counter()
    for _ in range(calls):
        action()
    seconds = torch.tensor((time.perf_counter() - start) / calls, dtype=torch.float64)
    dist.all_reduce(seconds, dist.ReduceOp.MAX)
    return seconds.item()


def time_and_print(title: str, timed_calls: TimedCalls) -> None:
    """Prints each call's median time over the rounds, and its speed-up over the first call."""
    calls = {}
    for name, action in timed_calls.items():
        _seconds_per_call(action, 2)
        calls[name] = max(2, round(SECONDS_PER_SAMPLE / _seconds_per_call(action, 3)))
    samples: dict[str, list[float]] = {name: [] for name in timed_calls}
    for _ in range(ROUNDS):
        for name, action in timed_calls.items():
            samples[name].append(_seconds_per_call(action, calls[name]))
    if dist.get_rank() != 0:
        return
    medians = {name: statistics.median(each) for name, each in samples.items()}
    baseline = next(iter(medians.values()))
    print(title)
    for name, seconds in medians.items():
        print(f"  {name:36}{seconds * 1e6:12.1f} µs{baseline / seconds:9.2f}x", flush=True)
