"""Timing jobs in turn, and the memory that they take."""

import os
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import cycle, permutations

import numpy as np
import torch

from lexsteer import LexsteerError

Job = Callable[[], object]
Figures = dict[str, float]

_SECONDS_EACH = 0.6
_ROUNDS = 5
_MOST_CALLS = 300  # in one round


class NotCompiledError(LexsteerError):
    """A steerer with `compile=True` ran uncompiled."""


def milliseconds(job: Job, device: torch.device | None = None) -> float:
    """How long one call takes, with all the work that it leaves queued on a GPU."""
    is_cuda = device is not None and device.type == "cuda"
    if is_cuda:
        torch.cuda.synchronize(device)
    began = time.perf_counter()
    job()
    if is_cuda:
        torch.cuda.synchronize(device)
    return 1000 * (time.perf_counter() - began)


def summary(times: list[float]) -> Figures:
    """The median and the 99th percentile of `times` in milliseconds."""
    return {"median_ms": float(np.median(times)), "p99_ms": float(np.percentile(times, 99))}


def side_by_side(jobs: Mapping[str, Job], *, memory: bool = False) -> dict[str, Figures]:
    """Each job's `summary`. They take turns, so that drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for job in jobs.values():
        job()
    for _ in range(_ROUNDS):
        for name, job in jobs.items():
            until = time.perf_counter() + _SECONDS_EACH / _ROUNDS
            for _ in range(_MOST_CALLS):
                times[name].append(milliseconds(job))
                if time.perf_counter() > until:
                    break
    return {
        name: summary(own) | ({"peak_mb": peak_megabytes(jobs[name])} if memory else {})
        for name, own in times.items()
    }


def in_rounds(
    jobs: Mapping[str, Job], seconds: float, device: torch.device
) -> dict[str, list[float]]:
    """Each job's milliseconds, from rounds of one call each, for telling close times apart.

    The rounds go through every order of the jobs at least once, and on until `seconds` are over.
    """
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for job in [*jobs.values()] * 2:
        job()
    orders, until = list(permutations(jobs)), time.perf_counter() + seconds
    for done, order in enumerate(cycle(orders)):
        if done >= len(orders) and time.perf_counter() > until:
            break
        for name in order:
            times[name].append(milliseconds(jobs[name], device))
    return times


def added_time(base: list[float], other: list[float]) -> Figures:
    """What `other` adds to `base` in the same round: the median, and its 95% confidence interval.

    The interval is the sign test's, so a few stalled calls do not widen it.
    """
    added = np.sort(np.subtract(other, base))
    rank = max(int(len(added) / 2 - 0.98 * len(added) ** 0.5) - 1, 0)
    median, percent = float(np.median(added)), 100 / float(np.median(base))
    return {
        "ms": median,
        "percent": percent * median,
        "low_percent": percent * float(added[rank]),
        "high_percent": percent * float(added[-1 - rank]),
    }


def peak_megabytes(job: Job) -> float:
    """The most that `job` holds in NumPy's and Numba's arrays, plus the most in CPU tensors."""
    return _peak_traced_bytes(job) / 1e6 + _peak_tensor_bytes(job) / 1e6


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Give PyTorch, and so lexsteer, that many threads for a while."""
    usual = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


@contextmanager
def no_fallback() -> Iterator[None]:
    """A steerer that could not compile its PyTorch code must not be reported as a compiled one."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "lexsteer could not compile")
        try:
            yield
        except RuntimeWarning as warning:
            raise NotCompiledError(str(warning)) from warning


def _peak_traced_bytes(job: Job) -> int:
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _peak_tensor_bytes(job: Job) -> int:
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or it prints each start and stop.
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        job()
    assert profile.kineto_results is not None
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    # Older versions of PyTorch count in microseconds.
    events.sort(key=lambda event: (getattr(event, "start_ns", None) or event.start_us)())
    return int(np.cumsum([0, *(event.nbytes() for event in events)]).max())
