"""Limits on speed and acceleration.

Waypoints are `dt` seconds apart. Where `dt` may be left out, they have the decoder's times.
"""

import math
from typing import Any, ClassVar

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.context import Argument
from lexsteer.core.cost import KernelCost, Level, Score, guide_of_worst
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inner
from lexsteer.costs.lengths import (
    add_bend,
    add_step,
    bend_squared,
    step_length,
)
from lexsteer.costs.path import last_motion, point_argument
from lexsteer.geometry.arm import bulge_to
from lexsteer.geometry.obstacles import FAR

# At the edge of a slow zone, stepping out by 1 cm mends as much as slowing by 0.1 m/s.
_STEPPING_OUT_SECONDS = 0.1
_INSTANT = 1e-6


class _Limit(KernelCost):
    target: float | None = 0.0
    takes_lead_in = has_guide = True
    single: ClassVar[tuple[str, ...]] = ("limit", "dt", "within")
    non_negative, positive = ("limit", "within"), ("dt",)

    def _room_and_bulges(self, level: Level) -> tuple[Any, ...]:
        """The last arguments of `_speed`."""
        _, _, levers, _, bends = level.arcs
        return level.new_scratch(2), level.first - level.has_lead_in, levers, bends

    def _limit_and_dt(self, level: Level) -> tuple[Floats, Floats]:
        return self.need("limit", level.context, level.owner), self._dt(level)

    def _dt(self, level: Level) -> Floats:
        """Zero stands for the decoder's times."""
        dt = self.read("dt", level.context, level.owner)
        if dt is None:
            level.need_times()
        return np.zeros(1) if dt is None else dt


class SpeedLimit(_Limit):
    """The top speed minus `limit`, in workspace units for each second. Its target is 0."""

    def __init__(self, limit: Argument, *, dt: Argument | None = None) -> None:
        super().__init__(limit=limit, dt=dt)

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        nowhere = np.zeros((1, level.dimensions))
        return _speed, (
            *self._limit_and_dt(level),
            np.full(1, np.inf),
            nowhere,
            nowhere,
            *self._room_and_bulges(level),
        )


class SpeedLimitNear(_Limit):
    """`SpeedLimit` for the stretches that come `within` some distance of a point. Its target is 0.

    Near the zone's edge the cost is less: the depth into the zone, for each tenth of a second.

    Args:
        point: `(D,)`, such as a person's hand.
        velocity: The point's, `(D,)`. It needs the decoder's times.
    """

    def __init__(
        self,
        limit: Argument,
        *,
        point: Argument,
        within: Argument,
        velocity: Argument | None = None,
        dt: Argument | None = None,
    ) -> None:
        if velocity is not None and dt is not None:
            raise InputError("A moving point needs the decoder's times. Leave out dt.")
        super().__init__(limit=limit, dt=dt, point=point, within=within, velocity=velocity)

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        point, velocity = point_argument(self, "point", level), np.zeros((1, level.dimensions))
        if "velocity" in self.sources:
            velocity = point_argument(self, "velocity", level)
        within = self.need("within", level.context, level.owner)
        return _speed, (
            *self._limit_and_dt(level),
            within,
            point,
            velocity,
            *self._room_and_bulges(level),
        )


class JointSpeed(_Limit):
    """The most by which any joint exceeds `limit`: one number, or one for each. Its target is 0.

    It reads the decoder's "joints", so it is in radians for each second, or metres if one slides.
    Without a `limit`, each joint has the `velocity` that the URDF gives it.
    """

    reads, single = "joints", ("dt",)

    def __init__(self, limit: Argument | None = None, *, dt: Argument | None = None) -> None:
        super().__init__(limit=limit, dt=dt)

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        limit, dt = self.read("limit", level.context, level.owner), self._dt(level)
        joints, own = level.dimensions, level.output.speed_limits
        if limit is None:
            if own is None or not (own < np.inf).all():
                which = (
                    ""
                    if own is None
                    else f" for its joints {np.flatnonzero(own == np.inf).tolist()}"
                )
                raise InputError(
                    f"{level.owner} has no limit, and the decoder has no velocity from a URDF"
                    f"{which}. Give it one, as in JointSpeed(2.0)."
                )
            limit = own[None]
        if limit.shape[1:] not in ((), (joints,)):
            raise InputError(
                f"{level.owner}: limit must be one number, or one for each of {joints} joints."
            )
        return _joint_speed, (
            limit.reshape(len(limit), -1) + np.zeros(joints),
            dt,
            level.new_scratch(joints),
        )


class AccelerationLimit(_Limit):
    """The peak acceleration minus `limit`, in workspace units for each second². Its target is 0.

    Args:
        motion: As in `Smoothness`: with it, the change from the robot's present motion counts too.
    """

    def __init__(self, limit: Argument, *, dt: Argument, motion: Argument | None = None) -> None:
        super().__init__(limit=limit, dt=dt, motion=motion)

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        limit, dt = (self.need(name, level.context, level.owner) for name in ("limit", "dt"))
        return _acceleration, (limit, dt, last_motion(self, level), level.new_scratch())


@inner
def _duration(times: Floats, row: int, dt: float) -> float:
    """The seconds that the way to `row` takes."""
    elapsed: float = times[row] - times[row - 1]
    return dt if dt > 0 else max(elapsed, _INSTANT)


@inner
def _greatest(values: Floats) -> float:
    greatest = -np.inf
    for value in values:
        greatest = max(greatest, value)
    return greatest


@inner
def _speed(
    points: Floats,
    times: Floats,
    target: float,
    gradient: Floats,
    limit: float,
    dt: float,
    within: float,
    point: Floats,
    velocity: Floats,
    scratch: Floats,
    first_row: int,
    levers: Floats | None,
    bends: Any,
) -> tuple[float, float]:
    excess, weights = scratch[0, : len(points)], scratch[1, : len(points)]
    # The first entry stands in for a path too short to have any speed.
    weights[0] = excess[0] = -limit if within == np.inf else limit - FAR
    for row in range(1, len(points)):
        excess[row] = step_length(points, row) / _duration(times, row, dt) - limit
        if within < np.inf:
            distance = _approach(points, times, row, point, velocity, 0.0, gradient)
            distance -= bulge_to(first_row + row, 0, levers, bends)
            excess[row] = min(excess[row], (within - distance) / _STEPPING_OUT_SECONDS)
        weights[row] = excess[row]
    worst, guide = _greatest(excess), guide_of_worst(weights, target)
    for row in range(1, len(points)):
        if weights[row] != 0:
            duration = _duration(times, row, dt)
            if excess[row] < step_length(points, row) / duration - limit - 1e-12:
                _approach(
                    points,
                    times,
                    row,
                    point,
                    velocity,
                    -weights[row] / _STEPPING_OUT_SECONDS,
                    gradient,
                )
            else:
                add_step(points, row - 1, row, weights[row] / duration, gradient)
    return worst, guide


@inner
def _approach(
    points: Floats,
    times: Floats,
    row: int,
    point: Floats,
    velocity: Floats,
    weight: float,
    gradient: Floats,
) -> float:
    """How near the way to `row` comes to the moving point. It adds `weight` times its gradient."""
    towards = travelled = crossed = 0.0
    for axis in range(len(point)):
        start = points[row - 1, axis] - point[axis] - times[row - 1] * velocity[axis]
        travel = (
            points[row, axis]
            - points[row - 1, axis]
            - (times[row] - times[row - 1]) * velocity[axis]
        )
        towards, travelled, crossed = (
            towards - start * travel,
            travelled + travel**2,
            crossed + start**2,
        )
    along = min(max(towards / travelled, 0.0), 1.0) if travelled > 0 else 0.0
    distance = math.sqrt(max(crossed - 2 * along * towards + along**2 * travelled, 0.0))
    time = times[row - 1] + along * (times[row] - times[row - 1])
    for axis in range(len(point) if weight != 0 and distance > 0 else 0):
        place = points[row - 1, axis] + along * (points[row, axis] - points[row - 1, axis])
        slope = weight * (place - point[axis] - time * velocity[axis]) / distance
        gradient[row - 1, axis] += (1 - along) * slope
        gradient[row, axis] += along * slope
    return distance


@inner
def _joint_speed(
    points: Floats,
    times: Floats,
    target: float,
    gradient: Floats,
    limits: Floats,
    dt: float,
    scratch: Floats,
) -> tuple[float, float]:
    excess = scratch.reshape(scratch.size)[: points.size]
    for row in range(len(points)):
        for joint in range(len(limits)):
            change = abs(points[row, joint] - points[row - 1, joint]) if row else 0.0
            excess[row * len(limits) + joint] = change / _duration(times, row, dt) - limits[joint]
    worst, guide = _greatest(excess), guide_of_worst(excess, target)
    for row in range(1, len(points)):
        for joint in range(len(limits)):
            sense = np.sign(points[row, joint] - points[row - 1, joint])
            slope = sense * excess[row * len(limits) + joint] / _duration(times, row, dt)
            gradient[row, joint] += slope
            gradient[row - 1, joint] -= slope
    return worst, guide


@inner
def _acceleration(
    points: Floats,
    times: Floats,
    target: float,
    gradient: Floats,
    limit: float,
    dt: float,
    motion: Floats,
    scratch: Floats,
) -> tuple[float, float]:
    excess = scratch[: len(points)]
    excess[-1] = -limit
    for row in range(len(points) - 1):
        excess[row] = math.sqrt(bend_squared(points, row, motion)) / dt**2 - limit
    worst, guide = _greatest(excess), guide_of_worst(excess, target)
    for row in range(len(points) - 1):
        size = math.sqrt(bend_squared(points, row, motion))
        if excess[row] != 0 and size > 0:
            add_bend(points, row, motion, excess[row] / (size * dt**2), gradient)
    return worst, guide
