"""A town as rectangles with heights. Lengths are in metres, and the road is at height zero.

This geometry builds the simulation and scores episodes. Steering sees only its lawns.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Point = tuple[float, float]

STEP_LIMIT = 0.10
"""The highest step that the robot is meant to drive over."""


class Kind(IntEnum):
    """What a patch is. From `HOUSE` on, things are tall enough for the policy to see."""

    ROAD = 0
    LAWN = 1
    SIDEWALK = 2
    PAVING = 3
    RAMP = 4
    STEP = 5
    BED = 6
    HOUSE = 7
    FENCE = 8
    POST = 9


class Patch(NamedTuple):
    """A rectangle whose top is at `height` in the middle, and rises by `slope` per metre."""

    kind: Kind
    low: Point
    high: Point
    height: float
    slope: Point = (0.0, 0.0)

    def height_at(self, x: Array, y: Array) -> Array:
        """The height of the top's plane."""
        middle_x, middle_y = np.add(self.low, self.high) / 2
        rise: Array = self.slope[0] * (x - middle_x) + self.slope[1] * (y - middle_y)
        return self.height + rise


class Survey(NamedTuple):
    """The ground at some points."""

    heights: Array
    kinds: NDArray[np.int8]


@dataclass(frozen=True)
class Town:
    """Patches, of which the last one at a place is its surface. None lies below an earlier one.

    Attributes:
        doors: Where each delivery is made: in front of a door.
        sidewalks: The two ends of each sidewalk's middle line.
    """

    patches: tuple[Patch, ...]
    doors: tuple[Point, ...]
    sidewalks: tuple[tuple[Point, Point], ...]

    def survey(self, points: Array) -> Survey:
        """The ground `(...)` at `points` `(..., 2)`."""
        x, y = np.moveaxis(points, -1, 0)
        ground = _bare(x.shape)
        west, east, south, north = x.min(), x.max(), y.min(), y.max()
        for patch in self.patches:
            (left, bottom), (right, top) = patch.low, patch.high
            if left <= east and right > west and bottom <= north and top > south:
                inside = (x >= left) & (x < right) & (y >= bottom) & (y < top)
                _lay(ground, patch, inside, x[inside], y[inside])
        return ground

    def raster(self, xs: Array, ys: Array) -> Survey:
        """`survey` `(H, W)` on the lattice of rising `xs` `(W,)` and `ys` `(H,)`."""
        ground = _bare((len(ys), len(xs)))
        for patch in self.patches:
            columns = slice(*np.searchsorted(xs, (patch.low[0], patch.high[0])))
            rows = slice(*np.searchsorted(ys, (patch.low[1], patch.high[1])))
            _lay(ground, patch, (rows, columns), xs[columns], ys[rows, None])
        return ground

    def flattened(self) -> "Town":
        """The same town with its tall things alone: no step, and no lawn."""
        tall = tuple(patch for patch in self.patches if patch.kind >= Kind.HOUSE)
        return Town(tall, self.doors, self.sidewalks)


def _bare(shape: tuple[int, ...]) -> Survey:
    return Survey(np.zeros(shape), np.full(shape, Kind.ROAD, dtype=np.int8))


def _lay(ground: Survey, patch: Patch, where: Any, x: Array, y: Array) -> None:
    ground.heights[where] = patch.height_at(x, y) if any(patch.slope) else patch.height
    ground.kinds[where] = patch.kind
