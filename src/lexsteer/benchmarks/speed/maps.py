"""Times a large ROS map from its files to the first answer, and look-ups against a small one."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image

import lexsteer as ls
from lexsteer.benchmarks.speed.section import Section
from lexsteer.benchmarks.speed.stopwatch import Figures, milliseconds, peak_megabytes

SIDES = (200, 4000)
_RESOLUTION = 0.05
_HEADER = "origin: [0, 0, 0]\nnegate: 0\noccupied_thresh: 0.65\nfree_thresh: 0.196\n"


def section(seed: int) -> Section:
    """For each map size: the time and peak memory until it is ready, and the time of a call."""
    _measure(min(SIDES), np.random.default_rng(seed))  # Loading the kernels is not the map's doing.
    figures = {str(side): _measure(side, np.random.default_rng(seed)) for side in SIDES}
    rows = [
        (
            f"{side} x {side}",
            f"{row['ready_s']:.2f}",
            f"{row['peak_mb']:.0f}",
            f"{row['call_ms']:.2f}",
        )
        for side, row in figures.items()
    ]
    title = "maps, on the CPU: from a ROS map's files to the first answer"
    header = ("Cells", "Ready in s", "Peak MB", "Clearance of 16 x 24 waypoints, ms")
    return Section(("maps",), figures, title, header, rows)


def _measure(side: int, random: np.random.Generator) -> Figures:
    patches = random.choice(
        np.array([254, 205, 0], np.uint8), (side // 10,) * 2, p=(0.85, 0.05, 0.1)
    )
    steps = random.normal(0, 0.15, (16, 24, 2))
    paths = torch.tensor(side * _RESOLUTION / 2 + steps.cumsum(axis=1), dtype=torch.float32)
    with TemporaryDirectory() as name:
        Image.fromarray(patches.repeat(10, axis=0).repeat(10, axis=1)).save(Path(name, "map.pgm"))
        file = Path(name, "map.yaml")
        file.write_text(f"image: map.pgm\nresolution: {_RESOLUTION}\n{_HEADER}", encoding="utf-8")

        def ready() -> ls.costs.Clearance:
            cost = ls.costs.Clearance(ls.fields.load_ros_map(file), radius=0.3)
            cost(paths)
            return cost

        began = time.perf_counter()
        cost = ready()
        seconds, peak = time.perf_counter() - began, peak_megabytes(ready)
    calls = [milliseconds(lambda: cost(paths)) for _ in range(200)]
    return {"ready_s": seconds, "peak_mb": peak, "call_ms": float(np.median(calls))}
