"""Costs on a path's own shape, and on where it ends."""

import math
from typing import Any

from lexsteer.core.arrays import Floats
from lexsteer.core.context import Argument, FromContext
from lexsteer.core.cost import KernelCost, Level, Score
from lexsteer.core.kernels import inner
from lexsteer.costs.lengths import (
    add_bend,
    add_step,
    bend_squared,
    distance_between,
    last_motion,
    point_argument,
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
        return _roughness, (last_motion(self, level),)


class GoalDistance(KernelCost):
    """The distance from the last waypoint to `goal` `(D,)`: the context's "goal" by default."""

    def __init__(self, goal: Argument = _GOAL) -> None:
        super().__init__(goal=goal)

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        return _goal_distance, (point_argument(self, "goal", level),)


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
    points: Floats, times: Floats, target: float, gradient: Floats, motion: Floats
) -> tuple[float, float]:
    squares, bends = 0.0, max(len(points) - (1 if len(motion) else 2), 1)
    for row in range(len(points) - 1):
        squares += bend_squared(points, row, motion)
    spread = math.sqrt(squares / bends)
    for row in range(len(points) - 1 if spread > 0 else 0):
        add_bend(points, row, motion, 1 / (bends * spread), gradient)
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
