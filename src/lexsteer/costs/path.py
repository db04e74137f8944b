"""Costs on a path's own shape, and on where it ends."""

import math
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.context import Argument, FromContext
from lexsteer.core.cost import KernelCost, Level, Score
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inner
from lexsteer.costs.lengths import (
    add_bend,
    add_step,
    bend_squared,
    distance_between,
    step_length,
)

_GOAL = FromContext("goal")


class PathLength(KernelCost):
    """The path's length beyond the straight line from its start to its end, in workspace units.

    Plain length would be least for a robot that stands still; this is least for any straight path.
    """

    takes_lead_in = True

    def __init__(self) -> None:
        super().__init__()

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        return _extra_length, (level.dimensions,)


class Smoothness(KernelCost):
    """The root mean square change from one step to the next, in workspace units for each step².

    Args:
        motion: The robot's last displacement `(D,)`, or its last few `(K, D)` with the latest
            first. With it and the robot's position, a kink between two plans counts too.
    """

    takes_lead_in = True

    def __init__(self, motion: Argument | None = None) -> None:
        super().__init__(motion=motion)

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        return _roughness, (last_motion(self, level), level.new_scratch(level.dimensions))


class GoalDistance(KernelCost):
    """The distance from the last waypoint to `goal` `(D,)`: the context's "goal" by default."""

    def __init__(self, goal: Argument = _GOAL) -> None:
        super().__init__(goal=goal)

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        return _goal_distance, (point_argument(self, "goal", level),)


def point_argument(cost: KernelCost, name: str, level: Level) -> Floats:
    """The argument `name`, if it is one point `(robots or 1, D)`."""
    point = cost.need(name, level.context, level.owner)
    if point.shape[1:] != (level.dimensions,):
        raise InputError(
            f"{level.owner}: the {name} must be one point of shape ({level.dimensions},), but has "
            f"shape {point.shape[1:]}. For a batch, pass ls.per_robot(points)."
        )
    return point


def last_motion(cost: KernelCost, level: Level) -> Floats:
    """The displacement `(robots or 1, D)` that led to the lead-in; of width 0 if it is unknown."""
    motion, dimensions = cost.read("motion", level.context, level.owner), level.dimensions
    if motion is None:
        return np.zeros((1, 0))
    if (
        not level.has_lead_in
        or motion.ndim not in (2, 3)
        or motion.shape[-1] != dimensions
        or not motion.size
    ):
        raise InputError(
            f"{level.owner}: motion must have shape ({dimensions},), and needs the robot's "
            'position: pass context={"origin": position}.'
        )
    # A later part of the horizon does not follow on from the robot's motion.
    latest = motion.reshape(len(motion), -1, dimensions)[:, 0]
    return np.array(latest[:, : dimensions * (level.first == 1)])


@inner
def _extra_length(
    points: Floats, times: Floats, target: float, gradient: Floats, dimensions: int
) -> tuple[float, float]:
    last = len(points) - 1
    extra = -distance_between(points, 0, last)
    add_step(points, 0, last, -1.0, gradient)
    for row in range(1, len(points)):
        extra += step_length(points, row)
        add_step(points, row - 1, row, 1.0, gradient)
    return extra, extra


@inner
def _roughness(
    points: Floats, times: Floats, target: float, gradient: Floats, motion: Floats, scratch: Floats
) -> tuple[float, float]:
    # With all coordinates as one axis, the loops are long enough to vectorise.
    step, places, slopes = points.shape[1], points.reshape(-1), gradient.reshape(-1)
    before, here, after = places[: -2 * step], places[step:], places[2 * step :]
    squares = bend_squared(points, 0, motion) if len(points) > 1 else 0.0
    bends = scratch.reshape(-1)[: len(before)]
    for index in range(len(bends)):
        bends[index] = (after[index] - here[index]) - (here[index] - before[index])
        squares += bends[index] * bends[index]
    count = max(len(points) - (1 if len(motion) else 2), 1)
    spread = math.sqrt(squares / count)
    if spread > 0:
        add_bend(points, 0, motion, 1 / (count * spread), gradient)
        for row in range(3):
            weight, shifted = (-2 if row == 1 else 1) / (count * spread), slopes[row * step :]
            for index in range(len(bends)):
                shifted[index] += weight * bends[index]
    return spread, spread


@inner
def _goal_distance(
    points: Floats, times: Floats, target: float, gradient: Floats, goal: Floats
) -> tuple[float, float]:
    squared = 0.0
    for axis in range(len(goal)):
        squared += (points[-1, axis] - goal[axis]) ** 2
    distance = math.sqrt(squared)
    for axis in range(len(goal) if distance > 0 else 0):
        gradient[-1, axis] = (points[-1, axis] - goal[axis]) / distance
    return distance, distance
