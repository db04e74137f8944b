"""Times one call for many robots, on one thread and on all cores."""

from functools import partial

import torch

import lexsteer as ls
from lexsteer.benchmarks.speed.parts import Case
from lexsteer.benchmarks.speed.section import Section
from lexsteer.benchmarks.speed.stopwatch import Job, side_by_side, threads

ROBOTS = (64, 256, 1024)


def section(cores: int) -> Section:
    """Time and memory for each size of batch. All sizes take turns, so any two can be compared."""
    cases = {
        f"{robots} robots, threads: {count}": (robots, count)
        for robots in ROBOTS
        for count in sorted({1, cores})
    }
    decisions = {robots: _decision(robots) for robots in ROBOTS}
    jobs = {name: partial(_on, count, decisions[robots]) for name, (robots, count) in cases.items()}
    figures = side_by_side(jobs, memory=True)
    times = {cases[name]: row["median_ms"] for name, row in figures.items()}
    rows = []
    for name, (robots, count) in cases.items():
        row = figures[name]
        row["speedup"] = times[robots, 1] / row["median_ms"]
        rows.append(
            (
                str(robots),
                str(count),
                f"{row['median_ms']:.1f}",
                f"{row['median_ms'] / robots:.3f}",
                f"{row['peak_mb']:.1f}",
                f"{row['speedup']:.2f}x",
            )
        )
    return Section(
        ("batches",),
        figures,
        f"batches, on the CPU: each robot has {Case.candidates} candidates, {Case.horizon} "
        "waypoints, and its own sphere above smoothness",
        ("Robots", "Threads", "Median ms", "ms a robot", "Peak MB", "Against one thread"),
        rows,
    )


def _decision(robots: int) -> Job:
    case = Case(ls.costs.Clearance(spheres=ls.FromContext("spheres")))
    steerer, chunks = case.steerer(), torch.stack([case.chunks() for _ in range(robots)])
    spheres = torch.tensor([2.5, 0, 0, 0.4]) + 0.05 * torch.randn(robots, 1, 4)
    return lambda: steerer.steer(chunks, context={"spheres": ls.per_robot(spheres)})


def _on(count: int, job: Job) -> None:
    with threads(count):
        job()
