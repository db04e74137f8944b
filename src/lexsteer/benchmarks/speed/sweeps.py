"""The long timings: every part, size, peer and interface."""

from collections.abc import Iterable
from typing import Any

import torch
from rich.progress import Progress

from lexsteer.benchmarks.speed import adapters, interfaces, parts, peers
from lexsteer.benchmarks.speed.stopwatch import side_by_side
from lexsteer.benchmarks.speed.timing import no_fallback

Table = tuple[tuple[str, ...], list[tuple[str, ...]]]


def measure(seed: int, progress: Progress, *, compile: bool) -> dict[str, Any]:
    """For each section and each of its groups, the figures of every job."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    modes = {"eager": False, "compiled": True} if compile else {"eager": False}

    def decisions(cases: Iterable[tuple[str, parts.Case]]) -> Any:
        for name, case in cases:
            yield name, {mode: case.job(compile=flag) for mode, flag in modes.items()}

    sections = {
        "parts": decisions(parts.parts()),
        "sizes": decisions(parts.sizes()),
        "peers": peers.groups(),
        "adapters": adapters.groups(),
        "interfaces": interfaces.groups(),
    }
    results: dict[str, Any] = {section: {} for section in sections}
    bar = progress.add_task("Sweeps", total=None)
    with no_fallback():
        for section, groups in sections.items():
            for name, jobs in groups:
                progress.update(bar, description=f"Timing {name}")
                results[section][name] = side_by_side(jobs, memory=section == "sizes")
    return results


def table(groups: dict[str, dict[str, dict[str, float]]]) -> Table:
    """The header and the rows for one section. Each job is compared with its group's first."""
    rows: list[tuple[str, ...]] = []
    for group, jobs in groups.items():
        first = next(iter(jobs.values()))["median_ms"]
        rows.append((group, "", "", "", ""))
        for number, (name, row) in enumerate(jobs.items()):
            times = (f"{row['median_ms']:.2f}", f"{row['p99_ms']:.2f}")
            memory = f"{row['peak_mb']:.1f}" if "peak_mb" in row else ""
            ratio = f"{row['median_ms'] / first:.2f}x" if number else ""
            rows.append((f"  {name}", *times, memory, ratio))
    return ("", "Median ms", "99% ms", "Tensor MB", "Time ratio"), rows
