"""One steerer for each rule, edit, decoder and built-in cost, and for each size of problem."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import lexsteer as ls
from lexsteer.benchmarks.speed.stopwatch import Job

CANDIDATES = (1, 16, 160, 1600, 16_384)
HORIZONS = (8, 50, 500)
LEVELS = (1, 2, 4, 8)
_LENGTH = 5.0


def _pillar(x: float = 2.5) -> ls.costs.Clearance:
    return ls.costs.Clearance(spheres=[[x, 0, 0, 0.4]])


@dataclass(frozen=True)
class Case:
    """A cost above smoothness, on wavering paths in space. Smoothness never stops early."""

    cost: Any = field(default_factory=_pillar)
    candidates: int = 16
    horizon: int = 24
    levels: int = 2
    on: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    uses_torch: bool = False

    def chunks(self) -> Tensor:
        """The candidates `(N, T, 3)`."""
        noise = torch.randn(self.candidates, self.horizon, 3).cumsum(1) / self.horizon**0.5
        steps: Tensor = _LENGTH / self.horizon * (torch.eye(3)[0] + 0.15 * noise)
        return steps if "decoder" in self.options else steps.cumsum(1)

    def steerer(self, **more: Any) -> ls.Steerer:
        """With 15 iterations."""
        others = [ls.Objective(f"pillar {k}", _pillar(0.6 * k)) for k in range(2, self.levels)]
        first = [ls.Objective("cost", self.cost, on=self.on)] if self.levels > 1 else []
        smooth = ls.Objective("smooth", ls.costs.Smoothness())
        return ls.Steerer([*first, *others, smooth], max_step=0.1, **self.options, **more)

    def jobs(self, *, compile: bool) -> dict[str, Job]:
        """One decision by default. With `compile`, a compiled one too, if there is PyTorch code."""
        chunks = self.chunks()
        jobs: dict[str, Job] = {"default": partial(self.steerer().steer, chunks)}
        if compile and self.uses_torch:
            jobs["compile=True"] = partial(self.steerer(compile=True).steer, chunks)
        return jobs


def sizes() -> Iterator[tuple[str, Case]]:
    """The plain case with one axis changed at a time."""
    for axis, values in (("candidates", CANDIDATES), ("horizon", HORIZONS), ("levels", LEVELS)):
        for value in values:
            changes: dict[str, Any] = {axis: value}
            yield f"{axis} {value}", replace(Case(), **changes)


def parts() -> Iterator[tuple[str, Case]]:
    """The plain case with one part changed at a time."""
    options: dict[str, dict[str, Any]] = {
        "rule": {
            "ScaleFree": ls.rules.ScaleFree(),
            "DynamicBarrier": ls.rules.DynamicBarrier(0.1),
            "WeightedSum": ls.rules.WeightedSum([10, 1], 0.1),
        },
        "edit": {
            "Smooth": ls.edits.Smooth(),
            "Direct": ls.edits.Direct(),
            "Direct, perpendicular": ls.edits.Direct(perpendicular=True),
            "Spline": ls.edits.Spline(),
            "Spline, fit": ls.edits.Spline(fit=True),
        },
        "decoder": {
            "Deltas": ls.decoders.Deltas(),
            "Absolute": ls.decoders.Absolute(_LENGTH),
            "Lagged": ls.decoders.Lagged(0.5, 0.5, motion=None),
        },
    }
    for option, choices in options.items():
        for name, choice in choices.items():
            yield f"{option}: {name}", Case(options={option: choice})
    for name, cost in _costs().items():
        yield f"cost: {name}", Case(cost, options={"decoder": ls.decoders.Deltas(rate=5)})
    summed = {"decoder": lambda actions: actions.cumsum(-2)}
    yield "decoder: a PyTorch function", Case(options=summed, uses_torch=True)
    yield "own cost: a PyTorch function", Case(_sideways, uses_torch=True)
    yield "own cost: the same as a Kernel", Case(ls.costs.Kernel(_sideways_kernel))
    arm = {"decoder": _arm()}
    yield "arm: Clearance of 12 spheres", Case(on="spheres", options=arm)
    yield "arm: Upright", Case(ls.costs.Upright(), options=arm)
    yield "arm: JointSpeed", Case(ls.costs.JointSpeed(0.1), options=arm)


def _sideways(path: Tensor) -> Tensor:
    return path[..., 1].square().sum(-1)


def _sideways_kernel(path: NDArray[np.float64], gradient: NDArray[np.float64]) -> float:
    cost = 0.0
    for row in range(len(path)):
        cost += path[row, 1] ** 2
        gradient[row, 1] += 2 * path[row, 1]
    return cost


def _costs() -> dict[str, Any]:
    rng, costs = np.random.default_rng(0), ls.costs
    cells = (rng.random((20, 20)) < 0.1).repeat(10, 0).repeat(10, 1)
    site = ls.fields.OccupancyMap(cells, 0.1, (-10, -10))
    centres = rng.uniform((0, -2, -2), (5, 2, 2), (1000, 3))
    volume = ls.fields.Volume((0, -2, -2), (5, 2, 2), 0.05, max_distance=1)
    volume.update_from_points(centres[:50])
    spheres, line = np.insert(centres[:8], 3, 0.4, axis=1), np.linspace(0, (_LENGTH, 1, 0), 24)
    return {
        "Clearance, 8 spheres": costs.Clearance(spheres=spheres),
        "Clearance, 8 moving spheres": costs.Clearance(
            spheres=spheres, sphere_velocities=centres[8:16] / 9
        ),
        "Clearance, 8 boxes": costs.Clearance(boxes=np.hstack([centres[:8], centres[:8] + 1])),
        "Clearance, a half-space": costs.Clearance(half_spaces=[[0, 0, 0, 0, 0, 1]]),
        "Clearance, 1000 points": costs.Clearance(points=centres, radius=0.1),
        "Clearance, a map": costs.Clearance(site, radius=0.3),
        "Clearance, a volume": costs.Clearance(volume, radius=0.3),
        "KeepIn": costs.KeepIn(boxes=[[-1, -0.2, -0.2, 9, 0.2, 0.2]]),
        "DistanceOn": costs.DistanceOn(site),
        "FootprintRisk": costs.FootprintRisk(ls.fields.RiskField.ramp(site)),
        "SpeedLimit": costs.SpeedLimit(1.0),
        "SpeedLimitNear": costs.SpeedLimitNear(0.5, point=(2.5, 0, 0), within=1.0),
        "AccelerationLimit": costs.AccelerationLimit(0.1, dt=0.2),
        "GoalDistance": costs.GoalDistance(line[-1]),
        "PathLength": costs.PathLength(),
        "FollowPath": costs.FollowPath(line),
        "Consistency": costs.Consistency(2, line),
        "Worst of two spheres": costs.Worst(_pillar(1.5), _pillar(3.5)),
        "Sum of two spheres": costs.Sum(_pillar(1.5), _pillar(3.5)),
    }


def _arm() -> ls.decoders.Kinematics:
    """Three joints in a row, with four spheres on each link."""
    links = "".join(f'<link name="l{k}"/>' for k in range(4))
    joints = "".join(
        f'<joint name="j{k}" type="continuous"><parent link="l{k}"/><child link="l{k + 1}"/>'
        f'<origin xyz="1 0 0"/><axis xyz="{axis}"/></joint>'
        for k, axis in enumerate(("0 0 1", "0 1 0", "0 1 0"))
    )
    spheres = {f"l{k}": [[x / 4, 0, 0, 0.1] for x in range(4)] for k in (1, 2, 3)}
    with TemporaryDirectory() as folder:
        urdf = Path(folder, "arm.urdf")
        urdf.write_text(f'<robot name="arm">{links}{joints}</robot>', encoding="utf-8")
        return ls.decoders.Kinematics(
            urdf, joints=["j0", "j1", "j2"], tip="l3", spheres=spheres, rate=5
        )
