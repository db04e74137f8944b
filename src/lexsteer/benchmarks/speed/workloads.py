"""The jobs that are timed. Both sides get the same candidates and the same costs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

import lexsteer as ls
from lexsteer.benchmarks.speed import textbook
from lexsteer.benchmarks.speed.robots import BOXES, ROWS, seven_joints, swings

CANDIDATES = 16
WAYPOINTS = 24
ITERATIONS = 15
MAX_STEP = 0.15
_CONTROL_POINTS = 7
_ACTION_SCALE = 0.25
_MAP_CELLS = 200
_RESOLUTION = 0.1
_HAND_ROWS = 50


Decide = Callable[[int], object]
"""Makes one decision, in the scene with a given number."""


@dataclass(frozen=True)
class Workload:
    """Ways to decide. The first is the textbook loop, against which the others are measured."""

    description: str
    contenders: dict[str, Decide]
    map_update: Decide | None = None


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

    def by_lexsteer(compile: bool) -> Decide:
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
    contenders = {"default": by_lexsteer(False), "compile=True": by_lexsteer(True)}
    return Workload(description, {"textbook": by_textbook, **contenders})


def paper(scenes: int, generator: torch.Generator, device: torch.device) -> Workload:
    """The paper's navigation step: a spline edit under two footprint risks on grids."""
    actions = (_displacements(scenes, generator) / _ACTION_SCALE).to(device)
    steps, lawn = _blobs(generator, 0.08), _blobs(generator, 0.3)
    risks = torch.where(_blobs(generator, 0.1), 0.5, steps.float())
    corner = (-_MAP_CELLS * _RESOLUTION / 2,) * 2
    fields = (
        ls.fields.RiskField(risks, _RESOLUTION, corner),
        ls.fields.RiskField.ramp(ls.fields.OccupancyMap(lawn, _RESOLUTION, corner)),
    )
    tolerances = (0.1, 0.05)
    basis = textbook.spline_basis(WAYPOINTS + 1, _CONTROL_POINTS).to(device)
    fit = basis.pinverse()
    top, lower = (
        textbook.footprint_risk(torch.tensor(f.cells).to(device), -corner[0]) for f in fields
    )

    def by_textbook(scene: int) -> Tensor:
        path = torch.nn.functional.pad((_ACTION_SCALE * actions[scene]).cumsum(1), (0, 0, 1, 0))
        chosen = textbook.steer(
            fit @ path,
            lambda controls: (basis @ controls)[:, 1:],
            (top, lower),
            tolerances,
            step_size=0.1,
            max_step=MAX_STEP,
            iterations=ITERATIONS,
            restrict=textbook.across_the_path,
        )
        return chosen.diff(dim=0, prepend=path[0, :1]) / _ACTION_SCALE

    objectives = [
        ls.Objective(name, ls.costs.FootprintRisk(field), tolerance=tolerance)
        for name, field, tolerance in zip(("steps", "lawn"), fields, tolerances, strict=True)
    ]

    def by_lexsteer(rounds: int | None) -> Decide:
        steerer = ls.Steerer(
            objectives,
            max_step=MAX_STEP,
            decoder=ls.decoders.Deltas(_ACTION_SCALE),
            edit=ls.edits.Spline(_CONTROL_POINTS),
            iterations=ITERATIONS,
            rounds=rounds,
        )
        return lambda scene: steerer.steer(actions[scene])

    description = (
        f"{CANDIDATES} candidates, {WAYPOINTS} waypoints, {_CONTROL_POINTS} control points, "
        f"{ITERATIONS} iterations, two footprint risks on {_MAP_CELLS} x {_MAP_CELLS} grids"
    )
    # Most of these scenes have a plan that misses a target, so the default searches on.
    contenders = {"textbook": by_textbook, "default": by_lexsteer(None), "rounds=1": by_lexsteer(1)}
    return Workload(description, contenders, lambda _: fields[0].update(risks))


def hand(scenes: int, generator: torch.Generator, device: torch.device) -> Workload:
    """An end effector's chunk from a vision-language-action model, on its way past a ball."""
    noise = torch.randn(scenes, CANDIDATES, _HAND_ROWS, 7, generator=generator)
    actions = (0.5 * torch.eye(7)[0] + 0.1 * noise + 0.03 * noise.cumsum(-2)).to(device)
    balls = torch.tensor([0.15, 0, 0, 0.05]) + 0.01 * torch.randn(scenes, 1, 4, generator=generator)
    clear = ls.costs.Clearance(spheres=ls.FromContext("balls"), radius=0.01)
    steerer = ls.Steerer(
        [ls.Objective("ball", clear), ls.Objective("smooth", ls.costs.Smoothness())],
        max_step=0.01,
        decoder=ls.decoders.Deltas(0.012, dims=(0, 1, 2), limits=(-1, 1)),
        iterations=ITERATIONS,
    )
    return _beside_the_papers_textbook(
        f"{CANDIDATES} candidates, {_HAND_ROWS} rows of 7 with limits, one sphere above smoothness",
        lambda scene: steerer.steer(actions[scene], context={"balls": balls[scene]}),
        paper(scenes, generator, device),
    )


def arm(scenes: int, generator: torch.Generator, device: torch.device) -> Workload:
    """A whole arm that swings through clutter. Smoothness keeps every candidate busy to the end."""
    start, actions, boxes = swings(scenes, CANDIDATES, generator)
    actions = actions.to(device)
    objectives = [
        ls.Objective("boxes", ls.costs.Clearance(boxes=ls.FromContext("boxes"), radius=0.01)),
        ls.Objective("smooth", ls.costs.Smoothness(), on="joints"),
    ]
    steerer = ls.Steerer(objectives, max_step=0.03, decoder=seven_joints(), iterations=ITERATIONS)
    return _beside_the_papers_textbook(
        f"{CANDIDATES} candidates, {ROWS} rows, 7 joints, 56 spheres swept past {BOXES} "
        "boxes and each other, above smoothness",
        lambda scene: steerer.steer(
            actions[scene], context={"boxes": boxes[scene], "state": start}
        ),
        paper(scenes, generator, device),
    )


def _beside_the_papers_textbook(description: str, decide: Decide, papers: Workload) -> Workload:
    return Workload(
        f"{description}; the textbook loop runs the paper's workload",
        {"textbook": papers.contenders["textbook"], "default": decide},
    )


def _blobs(generator: torch.Generator, share: float) -> Tensor:
    """A mask of patches a metre or two across, which cover `share` of the map."""
    coarse = torch.rand(1, 1, 16, 16, generator=generator)
    smooth = torch.nn.functional.interpolate(coarse, _MAP_CELLS, mode="bicubic")[0, 0]
    return smooth > smooth.quantile(1 - share)


def _displacements(scenes: int, generator: torch.Generator) -> Tensor:
    """Wavering steps `(scenes, N, T, 2)` of about 0.25 m along x."""
    noise = torch.randn(scenes, CANDIDATES, WAYPOINTS, 2, generator=generator)
    return torch.tensor([0.22, 0.0]) + 0.01 * noise.cumsum(-2) * torch.tensor([0.3, 1.0])


WORKLOADS = {"paper": paper, "hand": hand, "arm": arm, "cheap": cheap_costs}
