"""What one run of `lexsteer bench speed` times, and its file of results."""

import json
import platform
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numba
import torch

import lexsteer as ls
from lexsteer.benchmarks.speed import batches, directions, maps, policies, startup, sweeps, timing
from lexsteer.benchmarks.speed.section import Section
from lexsteer.benchmarks.speed.stopwatch import threads

FORMAT_VERSION = 2


def machine(device: str) -> dict[str, Any]:
    """What the figures depend on. Refuses a `device` that is not there."""
    if device == "cuda" and not torch.cuda.is_available():
        raise ls.InputError("PyTorch sees no CUDA device here. Leave out --cuda.")
    return {
        "platform": platform.platform(),
        "torch": torch.__version__,
        "numba": numba.__version__,
        "threads": torch.get_num_threads(),
        "device": torch.cuda.get_device_name() if device == "cuda" else device,
    }


def sections(
    scenes: int | None, repeats: int, seed: int, device: str, *, long: bool, compile: bool | None
) -> Iterator[Section]:
    """Each table, as soon as it is measured.

    Args:
        compile: Whether to time `compile=True` too. None does so only for the workloads on a CPU.
    """
    place, cores = torch.device(device), torch.get_num_threads()
    if place.type == "cuda":
        yield from policies.sections(place, repeats)
    with threads(1):
        torch.manual_seed(seed)
        compiles = place.type == "cpu" if compile is None else compile
        yield from timing.sections(scenes or timing.SCENES, repeats, seed, place, compile=compiles)
        yield directions.section(seed)
        yield batches.section(cores)
        yield maps.section(seed)
        if long:
            yield from sweeps.sections(compile=bool(compile))
            yield startup.section()


def save(machine: dict[str, Any], measured: Iterable[Section], folder: Path) -> Path:
    """Write results.json into `folder`."""
    results: dict[str, Any] = {"format_version": FORMAT_VERSION, "machine": machine}
    for section in measured:
        place = results
        for key in section.keys:
            place = place.setdefault(key, {})
        place.update(section.figures)
    file = folder / "results.json"
    file.write_text(json.dumps(results, indent=2), encoding="utf-8")
    return file
