"""Times each workload's contenders in turn, so that their ratios are fair."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from lexsteer.benchmarks.speed.section import Section
from lexsteer.benchmarks.speed.stopwatch import NotCompiledError, milliseconds, no_fallback, summary
from lexsteer.benchmarks.speed.workloads import WORKLOADS, Decide, Workload

SCENES = 100
_BLOCK = 10  # calls of one contender in a row: long enough to warm its caches, short against drift
_COMPILED = "compile=True"


def sections(
    scenes: int, repeats: int, seed: int, device: torch.device, *, compile: bool
) -> Iterator[Section]:
    """Time every workload on `scenes` different inputs, `repeats` times each."""
    for name, make in WORKLOADS.items():
        workload = make(scenes, torch.Generator().manual_seed(seed), device)
        figures = _time(workload, list(range(scenes)) * repeats, device, compile=compile)
        header = ("", "Median ms", "99% ms", "Speed against textbook", "First call s")
        rows = [
            (
                method,
                f"{row['median_ms']:.3f}",
                f"{row['p99_ms']:.3f}",
                f"{row['speedup']:.2f}x",
                f"{row['first_call_s']:.2f}",
            )
            for method, row in figures["methods"].items()
        ]
        notes = [f"{method} is left out: {why}" for method, why in figures["left_out"].items()]
        if "map_update_ms" in figures:
            notes.append(f"Updating one map takes {figures['map_update_ms']:.1f} ms.")
        title = f"{name}, with candidates on {device}: {workload.description}"
        yield Section(("workloads", name), figures, title, header, rows, notes)


def _time(
    workload: Workload, scenes: list[int], device: torch.device, *, compile: bool
) -> dict[str, Any]:
    def timed(decide: Decide, some: list[int]) -> list[float]:
        return [milliseconds(partial(decide, scene), device) for scene in some]

    first_calls, left_out = {}, {}
    for name, decide in workload.contenders.items():
        if name == _COMPILED and not compile:
            left_out[name] = "pass --compile to time it."
            continue
        try:
            with no_fallback():
                first_calls[name] = timed(decide, scenes[:1])[0] / 1000
        except NotCompiledError as error:
            left_out[name] = str(error)

    times: dict[str, list[float]] = {name: [] for name in first_calls}
    with no_fallback():
        for first in range(0, len(scenes), _BLOCK):
            for name, own in times.items():
                workload.contenders[name](scenes[first])
                own += timed(workload.contenders[name], scenes[first : first + _BLOCK])
    methods = {
        name: summary(own)
        | {
            "speedup": float(np.median(times["textbook"]) / np.median(own)),
            "first_call_s": first_calls[name],
        }
        for name, own in times.items()
    }
    figures: dict[str, Any] = {
        "description": workload.description,
        "methods": methods,
        "left_out": left_out,
    }
    if workload.map_update is not None:
        figures["map_update_ms"] = float(np.median(timed(workload.map_update, scenes)))
    return figures
