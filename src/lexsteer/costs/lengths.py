"""The steps and bends of a path, with their gradients, and the arguments that go with them."""

import math

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.cost import KernelCost, Level
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inline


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


@inline
def distance_between(points: Floats, first: int, last: int) -> float:
    """How far apart two rows are."""
    squared = 0.0
    for axis in range(points.shape[1]):
        squared += (points[last, axis] - points[first, axis]) ** 2
    return math.sqrt(squared)


@inline
def step_length(points: Floats, row: int) -> float:
    """The length of the way to `row`."""
    return distance_between(points, row - 1, row)


@inline
def add_step(points: Floats, first: int, last: int, weight: float, gradient: Floats) -> None:
    """Add `weight` times the gradient of the distance between two rows."""
    length = distance_between(points, first, last)
    for axis in range(points.shape[1] if length > 0 else 0):
        slope = weight * (points[last, axis] - points[first, axis]) / length
        gradient[last, axis] += slope
        gradient[first, axis] -= slope


@inline
def _bend(points: Floats, row: int, axis: int, motion: Floats) -> float:
    """The step from `row` minus the step to it, which for row 0 is `motion`, if that is known."""
    ahead: float = points[row + 1, axis] - points[row, axis]
    if row:
        ahead -= points[row, axis] - points[row - 1, axis]
    else:
        ahead -= motion[axis] if len(motion) else ahead
    return ahead


@inline
def bend_squared(points: Floats, row: int, motion: Floats) -> float:
    """The squared change of step at `row`."""
    squared = 0.0
    for axis in range(points.shape[1]):
        squared += _bend(points, row, axis, motion) ** 2
    return squared


@inline
def add_bend(points: Floats, row: int, motion: Floats, weight: float, gradient: Floats) -> None:
    """Add `weight` times the gradient of half of `bend_squared`."""
    for axis in range(points.shape[1]):
        slope = weight * _bend(points, row, axis, motion)
        gradient[row + 1, axis] += slope
        gradient[row, axis] -= 2 * slope if row else slope
        if row:
            gradient[row - 1, axis] += slope
