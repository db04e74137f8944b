"""The jobs that are timed. Both sides get the same candidates and the same costs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

import lexsteer as ls
from lexsteer.benchmarks.speed import textbook

CANDIDATES = 16
WAYPOINTS = 24
ITERATIONS = 15
MAX_STEP = 0.15


@dataclass(frozen=True)
class Workload:
    """Ways to make one decision in the scene with a given number."""

    description: str
    textbook: Callable[[int], object]
    eager: Callable[[int], object]
    compiled: Callable[[int], object]


def cheap_costs(scenes: int, generator: torch.Generator, device: torch.device) -> Workload:
    """Two user-written costs that are so cheap that the loop's own overhead shows."""
    paths = _displacements(scenes, generator).cumsum(-2).to(device)
    centres = (
        torch.rand(scenes, 3, 2, generator=generator) - torch.tensor([0, 0.5])
    ) * torch.tensor([6, 2])
    centres = centres.to(device)

    def obstacles(path: Tensor, centres: Tensor) -> Tensor:
        distances: Tensor = (path[..., None, :] - centres).norm(dim=-1)
        return (0.6 - distances).relu().square().sum((-2, -1))

    def smoothness(path: Tensor) -> Tensor:
        return path.diff(n=2, dim=-2).square().sum((-2, -1))

    def by_textbook(scene: int) -> Tensor:
        costs = (partial(obstacles, centres=centres[scene]), smoothness)
        return textbook.steer(
            paths[scene],
            lambda path: path,
            costs,
            (0.001, 0),
            iterations=ITERATIONS,
            step_size=0.05,
            max_step=MAX_STEP,
        )

    def by_engine(compile: bool) -> Callable[[int], object]:
        objectives = [
            ls.Objective("obstacles", obstacles, target=0.0, tolerance=0.001),
            ls.Objective("smoothness", smoothness),
        ]
        steerer = ls.Steerer(objectives, max_step=MAX_STEP, iterations=ITERATIONS, compile=compile)
        return lambda scene: steerer.steer(paths[scene], context={"centres": centres[scene]})

    description = (
        f"{CANDIDATES} candidates, {WAYPOINTS} waypoints, {ITERATIONS} iterations, "
        "two cheap user-written costs"
    )
    return Workload(description, by_textbook, by_engine(False), by_engine(True))


def _displacements(scenes: int, generator: torch.Generator) -> Tensor:
    """Wavering steps `(scenes, N, T, 2)` of about 0.25 m along x."""
    noise = torch.randn(scenes, CANDIDATES, WAYPOINTS, 2, generator=generator)
    return torch.tensor([0.22, 0.0]) + 0.01 * noise.cumsum(-2) * torch.tensor([0.3, 1.0])


WORKLOADS = {"cheap": cheap_costs}
