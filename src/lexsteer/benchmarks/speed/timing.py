"""Times each workload's contenders in turn, on one thread, so that their ratios are fair."""

import json
import platform
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.progress import Progress

import lexsteer as ls
from lexsteer.benchmarks.speed import maps
from lexsteer.benchmarks.speed.workloads import WORKLOADS, Workload

SCENES = 100
_BLOCK = 10  # calls of one contender in a row: long enough to warm its caches, short against drift


def measure(
    scenes: int, repeats: int, seed: int, progress: Progress, device: str
) -> dict[str, Any]:
    """Time every workload on `scenes` different inputs, `repeats` times each."""
    if device == "cuda" and not torch.cuda.is_available():
        raise ls.InputError("PyTorch sees no CUDA device here. Leave out --cuda.")
    torch.set_num_threads(1)
    place = torch.device(device)
    bar = progress.add_task("Loading PyTorch's compiler", total=len(WORKLOADS))
    _load_compiler(place)
    results: dict[str, Any] = {
        "format_version": 1,
        "machine": {"platform": platform.platform(), "torch": torch.__version__, "device": device},
        "workloads": {},
    }
    for name, make in WORKLOADS.items():
        progress.update(bar, description=f"Compiling and timing: {name}")
        memory_before = _peak_megabytes()
        workload = make(scenes, torch.Generator().manual_seed(seed), place)
        figures = _time(workload, list(range(scenes)) * repeats, place)
        figures |= {"peak_mb_before": memory_before, "peak_mb_after": _peak_megabytes()}
        results["workloads"][name] = figures
        progress.advance(bar)
    results["maps"] = maps.measure(seed)
    return results


def table(figures: dict[str, Any]) -> tuple[tuple[str, ...], list[tuple[str, ...]]]:
    """The header and the rows for one workload."""
    rows = [
        (name, f"{row['median_ms']:.2f}", f"{row['p99_ms']:.2f}", f"{row['speedup']:.2f}x")
        for name, row in figures["methods"].items()
    ]
    return ("", "Median ms", "99th percentile ms", "Speed against textbook"), list(rows)


def footnote(figures: dict[str, Any]) -> str:
    """One workload's compile time and memory, in words."""
    note = f"Compiling, or loading what was compiled before, took {figures['compile_s']:.1f} s."
    if "map_update_ms" in figures:
        note += f"\nUpdating one map takes {figures['map_update_ms']:.1f} ms."
    before, after = figures["peak_mb_before"], figures["peak_mb_after"]
    if before is None:
        return note
    memory = f"Peak memory rose by {after - before:.0f} MB, from {before:.0f} MB"
    return f"{note}\n{memory} with PyTorch and its compiler loaded."


def save(results: dict[str, Any], folder: Path) -> Path:
    """Write results.json into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "results.json"
    file.write_text(json.dumps(results, indent=2), encoding="utf-8")
    return file


@contextmanager
def no_fallback() -> Iterator[None]:
    """A steerer that falls back to the eager path must not be reported as a compiled one."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "lexsteer could not compile")
        try:
            yield
        except RuntimeWarning as warning:
            raise ls.LexsteerError(str(warning)) from warning


def _load_compiler(device: torch.device) -> None:
    """Compile a loop of one gradient step, so that PyTorch's own modules do not count as ours."""

    def descend(x: torch.Tensor) -> Any:
        def step(point: torch.Tensor) -> Any:
            return (point - torch.func.grad(lambda y: y.square().sum())(point) / 4,)

        return torch.while_loop(lambda point: point.sum() > 1, step, (x,))

    options: dict[str, Any] = {"cpp_wrapper": device.type == "cpu"}
    torch.compile(descend, options=options)(torch.ones(2, device=device))


def _time(workload: Workload, scenes: list[int], device: torch.device) -> dict[str, Any]:
    def seconds(job: Callable[[int], object], scene: int) -> float:
        began = time.perf_counter()
        job(scene)
        if device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - began

    with no_fallback():
        compile_seconds = seconds(workload.compiled, 0)
    contenders = {
        "textbook": workload.textbook,
        "eager": workload.eager,
        "compiled": workload.compiled,
    }
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for first in range(0, len(scenes), _BLOCK):
        for name, job in contenders.items():
            job(scenes[first])
            times[name] += [1000 * seconds(job, scene) for scene in scenes[first : first + _BLOCK]]
    methods = {
        name: {
            "median_ms": float(np.median(own)),
            "p99_ms": float(np.percentile(own, 99)),
            "speedup": float(np.median(times["textbook"]) / np.median(own)),
        }
        for name, own in times.items()
    }
    figures = {
        "description": workload.description,
        "compile_s": compile_seconds,
        "methods": methods,
    }
    if workload.map_update is not None:
        updates = [1000 * seconds(workload.map_update, scene) for scene in scenes]
        figures["map_update_ms"] = float(np.median(updates))
    return figures


def _peak_megabytes() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)
