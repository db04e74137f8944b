"""Staying out of a region, or in one: along the whole way, not only at the waypoints."""

from typing import Any

import numpy as np
from typing_extensions import Unpack

from lexsteer.core.arrays import Floats
from lexsteer.core.context import Argument
from lexsteer.core.cost import Level, Score
from lexsteer.core.errors import InputError
from lexsteer.costs.excursion import excursion
from lexsteer.costs.intrusion import intrusion
from lexsteer.costs.region import RegionCost, RegionMap, Shapes
from lexsteer.costs.tracks import Tracks
from lexsteer.geometry.obstacles import Obstacles
from lexsteer.geometry.shape import BALL

# A hard objective must be missed by this much at least, on the way through any wall.
_NOTICEABLE = 1e-6


class _BodyCost(RegionCost):
    """The worst shortfall of a round robot, or of any of the spheres that make up a body."""

    reads = "body"
    single = non_negative = ("radius",)

    def __init__(
        self,
        map: RegionMap | None = None,
        *,
        radius: Argument = 0.0,
        samples: int = 1,
        capacity: int | None = None,
        **shapes: Unpack[Shapes],
    ) -> None:
        super().__init__(map, samples, capacity, shapes, radius=radius)

    def _bound(self, level: Level) -> tuple[Tracks, Obstacles, tuple[Any, ...]]:
        """The arguments of `intrusion` and `excursion`, in three parts."""
        shape, body = level.output.shape, level.output.body
        dimensions = shape[1] if len(shape) == 2 else level.dimensions
        radii = np.zeros(level.output.values.shape[2] // dimensions) if body is None else body.radii
        margin = self.need("radius", level.context, level.owner)
        tracks = Tracks.of(
            level, dimensions, margin[:, None] + radii, self.stands_until(level), self.samples
        )
        return tracks, self.obstacles(level, dimensions), level.arcs


class Clearance(_BodyCost):
    """The worst intrusion of the robot into any obstacle, in workspace units. Its target is 0.

    It is negative for a path that stays clear: minus the gap. It looks along the whole way from
    the robot's present position. If the decoder has a body, it covers each sphere of that and the
    tip. On a map, unknown cells and all beyond its edge are obstacles.

    A robot that is already inside may leave at its own pace: until it is out, only going deeper
    than it is now counts.

    Args:
        map: The obstacles, with `samples`, `capacity` and `**shapes`, as `RegionCost` describes.
        radius: The robot's radius, plus any safety margin. It is added to each sphere of a body.
    """

    reads_obstacles = True

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        tracks, obstacles, arcs = self._bound(level)
        if level.hard_limit is not None:
            # A tolerance may use up the margin, but must not let a path through a thin wall.
            tracks.settings["least_depth"] = level.hard_limit + _NOTICEABLE
            _refuse_unmissable(level, obstacles, tracks.radii.max(axis=1))
        return intrusion, (*tracks, *obstacles, *arcs)


class KeepOut(Clearance):
    """`Clearance` from a zone. A map is read as a mask: only its occupied cells are in the zone."""

    reads_obstacles = False


class KeepIn(_BodyCost):
    """How far the robot sticks out of a zone at worst, in workspace units. Its target is 0.

    A map is read as a mask: its occupied cells are the zone. The robot must fit within one shape
    at a time, so let neighbouring shapes overlap by its diameter. One that starts outside may come
    in at its own pace, but not go further out. The arguments are those of `Clearance`.
    """

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        tracks, obstacles, arcs = self._bound(level)
        return excursion, (*tracks, *obstacles, *arcs)


def _refuse_unmissable(level: Level, obstacles: Obstacles, radius: Floats) -> None:
    """Refuse points and spheres so small that a path right through them would still pass."""
    assert level.hard_limit is not None
    if radius.min() > level.hard_limit:
        return
    deepest = obstacles.table["half_thickness"] + radius[:, None]
    if ((obstacles.table["code"] == BALL) & (deepest <= level.hard_limit)).any():
        raise InputError(
            f"{level.owner} is hard, but no path could miss it: a point or a sphere and the "
            f"robot together are no thicker than its target plus tolerance, {level.hard_limit:g}. "
            "Give the cost a larger radius."
        )
