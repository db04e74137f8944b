"""Costs that keep a path near another: a route, or the previous plan."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats, Record
from lexsteer.core.context import Argument, FromContext
from lexsteer.core.cost import KernelCost, Level, Ranked, Score, leaves_of
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inner
from lexsteer.costs.clearance import Clearance, KeepIn
from lexsteer.costs.footprint import FootprintRisk
from lexsteer.geometry.balls import ball_contact
from lexsteer.geometry.shape import obstacle_type, probe_type

_REFERENCE = FromContext("reference")
_PREVIOUS = FromContext("previous_path")


class FollowPath(KernelCost):
    """The mean distance from the waypoints to a polyline, in workspace units.

    It leaves the pace along the polyline to the policy.

    Args:
        reference: Its corners `(K, D)`: the context's "reference" by default.
    """

    def __init__(self, reference: Argument = _REFERENCE) -> None:
        super().__init__(reference=reference)

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        point, probe = (np.zeros(1, kind(level.dimensions)) for kind in (obstacle_type, probe_type))
        return _off_reference, (_other_path(self, "reference", level), point, probe)


class Consistency(KernelCost):
    """The mean distance from what is left of the previous plan, in workspace units.

    As a low priority, it stops the choice from flipping between equally good ways at each replan.
    A steerer refuses it above a hard objective or a safety cost.

    Args:
        executed: How many of the previous plan's waypoints have been executed since.
        previous: That plan's path `(T, D)`, in the same frame: the context's "previous_path" by
            default. Where there is none yet, pass None, or NaN for one robot; the cost is 0.
    """

    single = non_negative = ("executed",)

    def __init__(self, executed: int | FromContext, previous: Argument | None = _PREVIOUS) -> None:
        super().__init__(executed=executed, previous=previous)

    def check(self, name: str, values: Floats, label: str) -> None:
        super().check(
            name, np.where(np.isnan(values), 0, values) if name == "previous" else values, label
        )
        if name == "executed" and (values % 1).any():
            raise InputError(f"{label} must be a whole number, but holds {values.max():g}.")

    def check_rank(self, below: Sequence[Ranked]) -> str | None:
        for objective in below:
            costs = leaves_of(objective.cost)
            if objective.hard or any(
                isinstance(c, Clearance | KeepIn | FootprintRisk) for c in costs
            ):
                return f"would keep the previous plan at the expense of {objective.name!r}"
        return None

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        source, context = self.sources.get("previous"), level.context
        if isinstance(source, FromContext):
            source = context.entries[source.key] if context.has(source, level.owner) else None
        previous = (
            np.zeros((1, 0, level.dimensions))
            if source is None
            else _other_path(self, "previous", level)
        )
        # With `steps`, the first waypoint that is scored is a later one of the previous plan too.
        return _off_previous, (
            previous,
            self.need("executed", context, level.owner) + level.first - 1,
        )


def _other_path(cost: KernelCost, name: str, level: Level) -> Floats:
    other, dimensions = cost.need(name, level.context, level.owner), level.dimensions
    if other.ndim != 3 or other.shape[2] != dimensions or not other.size:
        raise InputError(
            f"{level.owner}: the {name} path must have shape (K, {dimensions}), but has "
            f"{other.shape[1:]}. For a batch, pass ls.per_robot(paths)."
        )
    return other


@inner
def _off_reference(
    points: Floats,
    times: Floats,
    target: float,
    gradient: Floats,
    corners: Floats,
    point: Record,
    probe: Record,
) -> tuple[float, float]:
    """`point` is an obstacle at zero, from which each piece of the polyline is seen in turn."""
    start, travel, normal, mean = probe["start"], probe["travel"], probe["normal"], 0.0
    for row in range(len(points)):
        least = np.inf
        for corner in range(max(len(corners) - 1, 1)):
            following = min(corner + 1, len(corners) - 1)
            for axis in range(points.shape[1]):
                start[axis] = corners[corner, axis] - points[row, axis]
                travel[axis] = corners[following, axis] - corners[corner, axis]
            distance = ball_contact(point, probe)[0]
            if distance < least:
                least = distance
                for axis in range(points.shape[1]):
                    gradient[row, axis] = -normal[axis] / len(points) if least > 1e-12 else 0.0
        mean += least / len(points)
    return mean, mean


@inner
def _off_previous(
    points: Floats,
    times: Floats,
    target: float,
    gradient: Floats,
    previous: Floats,
    executed: float,
) -> tuple[float, float]:
    skipped, total, count = int(min(executed, len(previous))), 0.0, 0
    for row in range(min(len(points), len(previous) - skipped)):
        squared = 0.0
        for axis in range(points.shape[1]):
            squared += (points[row, axis] - previous[skipped + row, axis]) ** 2
        distance = np.sqrt(squared)
        if not np.isnan(distance):
            total, count = total + distance, count + 1
            for axis in range(points.shape[1] if distance > 0 else 0):
                gradient[row, axis] = (points[row, axis] - previous[skipped + row, axis]) / distance
    for row in range(len(points)):
        for axis in range(points.shape[1]):
            gradient[row, axis] /= max(count, 1)
    return total / max(count, 1), total / max(count, 1)
