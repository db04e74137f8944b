"""The steps and bends of a path, with their gradients."""

import math

from lexsteer.core.arrays import Floats
from lexsteer.core.kernels import inline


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
