"""The long timings: every part, size, scene, peer and interface."""

from collections.abc import Iterator

from lexsteer.benchmarks.speed import adapters, interfaces, parts, peers, scenes
from lexsteer.benchmarks.speed.section import Section
from lexsteer.benchmarks.speed.stopwatch import Figures, no_fallback, side_by_side

_HEADER = ("", "Median ms", "99% ms", "Peak MB", "Time ratio")


def sections(*, compile: bool) -> Iterator[Section]:
    """One table for each sweep. With `compile`, PyTorch parts are timed with `compile=True` too."""
    sweeps = {
        "parts": ((name, case.jobs(compile=compile)) for name, case in parts.parts()),
        "sizes": ((name, case.jobs(compile=compile)) for name, case in parts.sizes()),
        "peers": peers.groups(),
        "adapters": adapters.groups(),
        "interfaces": interfaces.groups(),
    }
    for sweep, groups in sweeps.items():
        with no_fallback():
            figures = {name: side_by_side(jobs, memory=sweep == "sizes") for name, jobs in groups}
        yield _section(sweep, figures)
    yield _section("scenes", scenes.figures())


def _section(sweep: str, figures: dict[str, dict[str, Figures]]) -> Section:
    return Section(("sweeps", sweep), figures, f"{sweep}, on the CPU", _HEADER, _rows(figures))


def _rows(groups: dict[str, dict[str, Figures]]) -> list[tuple[str, ...]]:
    """Each job is compared with its group's first. A group of one job takes one row."""
    rows: list[tuple[str, ...]] = []
    for group, jobs in groups.items():
        first = next(iter(jobs.values()))["median_ms"]
        if len(jobs) > 1:
            rows.append((group, "", "", "", ""))
        for number, (name, row) in enumerate(jobs.items()):
            times = (f"{row['median_ms']:.2f}", f"{row['p99_ms']:.2f}")
            memory = f"{row['peak_mb']:.2f}" if "peak_mb" in row else ""
            ratio = f"{row['median_ms'] / first:.2f}x" if number else ""
            rows.append((f"  {name}" if len(jobs) > 1 else group, *times, memory, ratio))
    return rows
