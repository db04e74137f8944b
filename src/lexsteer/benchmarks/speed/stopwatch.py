"""Timing jobs in turn, and the memory that their tensors take."""

import os
import time
from collections.abc import Callable, Mapping

import numpy as np
import torch

Job = Callable[[], object]
Figures = dict[str, float]

_SECONDS_EACH = 0.6
_ROUNDS = 3
_MOST_CALLS = 300  # in one round


def side_by_side(jobs: Mapping[str, Job], *, memory: bool = False) -> dict[str, Figures]:
    """Each job's median and 99th percentile. They take turns, so that drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for job in jobs.values():
        job()
    for _ in range(_ROUNDS):
        for name, job in jobs.items():
            until = time.perf_counter() + _SECONDS_EACH / _ROUNDS
            for _ in range(_MOST_CALLS):
                began = time.perf_counter()
                job()
                times[name].append(1000 * ((ended := time.perf_counter()) - began))
                if ended > until:
                    break
    return {
        name: {"median_ms": float(np.median(own)), "p99_ms": float(np.percentile(own, 99))}
        | ({"peak_mb": peak_tensor_megabytes(jobs[name])} if memory else {})
        for name, own in times.items()
    }


def peak_tensor_megabytes(job: Job) -> float:
    """The most that the tensors which `job` makes hold at one time."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or it prints each start and stop.
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        job()
    assert profile.kineto_results is not None
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return float(np.cumsum([0, *changes]).max()) / 1e6
