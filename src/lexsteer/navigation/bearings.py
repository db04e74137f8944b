"""What a scan shows bearing by bearing, where heights alone cannot tell.

A planar laser sees walls and no ground, so there is no step between the two. At a deep drop there
is no return from below, so there is no step either. Points are in the robot's frame, in metres.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexsteer.core.kernels import inner, kernel
from lexsteer.navigation.poses import Floats

_SECTORS = 180
_THIN = 0.25  # A sector shows no ground if its returns lie within this share of its furthest.
_LEVEL = 0.02  # Heights within this of each other are one plane.
_LASER_PLANE = 0.003
_LOOSELY = np.arange(-10, 11)  # sectors
_NEAR, _MIDDLE, _FAR = 2.5, 3.0, 4.0
_LEAST_RETURNS = 6  # in a sector, to tell where its ground ends
_BEYOND_BRINK = 0.15


class Profile(NamedTuple):
    """A scan by sectors of two degrees. The tables `(S,)` are infinite where there is no return.

    Attributes:
        sectors: `(P,)`: the sector of each point, or -1 if it is no usable return.
        nearest: The least range, and `furthest` the greatest.
        last: The greatest range within 4 m, and `counts` the number of returns that near.
        lowest: The least height within 4 m, and `highest` the greatest.
        span: The least and the greatest height of all.
    """

    sectors: NDArray[np.int16]
    nearest: Floats
    furthest: Floats
    last: Floats
    counts: Floats
    lowest: Floats
    highest: Floats
    span: tuple[float, float]

    @classmethod
    def of(cls, points: Floats, headroom: float) -> "Profile":
        """Of `points` `(P, 3)`, without those above `headroom`."""
        sectors = np.empty(len(points), dtype=np.int16)
        tables = np.repeat([[np.inf], [-np.inf], [-np.inf], [0], [np.inf], [-np.inf]], _SECTORS, 1)
        span = _fill(points, headroom, sectors, tables)
        nearest, furthest, last, counts, lowest, highest = tables
        return cls(sectors, nearest, furthest, last, counts, lowest, highest, span)

    def walls(self, points: Floats, step: float) -> NDArray[np.bool_]:
        """Which `points` `(P, 3)` are obstacles that have no ground to be compared with."""
        is_seen, is_thin = np.isfinite(self.nearest), self.nearest > (1 - _THIN) * self.furthest
        low, high = self.span
        is_line = 2 * np.count_nonzero(is_thin & is_seen) > is_seen.sum()
        # Ground is no level plane above the wheels. Nor is it a line around the robot, though most
        # of a narrow corridor is: that has both tall walls and returns at the level of the wheels.
        if high - low < _LEVEL < low or (
            is_line
            and (high - low < step or low > 2 * _LEVEL or _is_plane(points[self.sectors >= 0]))
        ):
            return self.sectors >= 0
        # A laser's scan may be merged with that of a camera, which sees only some of the ground.
        is_bare = is_seen & _with_neighbours(is_thin)
        if not is_bare.any():
            return np.zeros(len(points), dtype=bool)
        is_wall: NDArray[np.bool_] = (self.sectors >= 0) & is_bare[self.sectors]
        is_wall &= points[:, 2] >= step
        if np.count_nonzero(is_wall) >= _LEAST_RETURNS:
            is_in_plane = np.abs(points[:, 2] - np.median(points[is_wall, 2])) < _LASER_PLANE
            if is_in_plane[is_wall].mean() > 0.8:
                is_wall |= is_in_plane
        return is_wall

    def sees_far(self, step: float) -> bool:
        """Whether it shows level ground well beyond where `brinks` looks."""
        return bool(np.count_nonzero(self._is_level(step) & (self.last > _MIDDLE)) >= 3)

    def brinks(self, step: float) -> Floats:
        """Places `(K, 3)` just beyond where near ground ends with nothing to hide what follows."""
        ends = self._is_level(step) & (self.last < _NEAR)
        (sectors,) = np.nonzero(_with_neighbours(ends))
        angles = (sectors + 0.5) * (2 * np.pi / _SECTORS) - np.pi
        ranges = self.last[sectors] + _BEYOND_BRINK
        return np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles), 0 * ranges])

    def sees_past(self, places: Floats, by: float) -> NDArray[np.bool_]:
        """Whether every return in the direction of `places` `(K, 2)` is further `by` this much."""
        nearest = self.nearest[_sectors_of(places)]
        is_passed: NDArray[np.bool_] = np.isfinite(nearest) & (nearest > np.hypot(*places.T) + by)
        return is_passed

    def faces(self, places: Floats) -> NDArray[np.bool_]:
        """Whether there is any return within 20 degrees of the direction of `places` `(K, 2)`."""
        around = (_sectors_of(places)[:, None] + _LOOSELY) % _SECTORS
        return np.asarray(np.isfinite(self.nearest[around]).any(axis=1))

    def _is_level(self, step: float) -> NDArray[np.bool_]:
        return (self.counts >= _LEAST_RETURNS) & (self.lowest > -step) & (self.highest < step)


def _is_plane(points: Floats) -> bool:
    """Whether `points` `(P, 3)` lie in one plane that is not upright, like a tilted laser's."""
    centred = points - points.mean(axis=0)
    slopes = np.linalg.lstsq(centred[:, :2], centred[:, 2], rcond=None)[0]
    return bool(np.abs(centred[:, :2] @ slopes - centred[:, 2]).max() < _LEVEL)


def _sectors_of(places: Floats) -> NDArray[np.intp]:
    turns = (np.arctan2(places[:, 1], places[:, 0]) + np.pi) / (2 * np.pi)
    return np.asarray(turns * _SECTORS, dtype=np.intp) % _SECTORS


def _with_neighbours(holds: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The sectors in which something `holds`, and on both sides too."""
    ring = np.concatenate([holds[-1:], holds, holds[:1]])
    return np.logical_and(holds, ring[:-2] & ring[2:])


@inner
def _bearing(x: float, y: float) -> float:
    """`atan2(y, x)` to a tenth of a degree, and several times as quick."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y))
    angle = ratio * (np.pi / 4 + (1 - ratio) * (0.2447 + 0.0663 * ratio))
    angle = np.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(np.pi - angle if x < 0 else angle, y)


@kernel
def _fill(
    points: Floats, headroom: float, sectors: NDArray[np.int16], tables: Floats
) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        distance = math.sqrt(x * x + y * y)
        if not (0 < distance < np.inf and -np.inf < z < headroom):
            sectors[index] = -1
            continue
        sector = int((_bearing(x, y) + np.pi) * (_SECTORS / (2 * np.pi))) % _SECTORS
        sectors[index], low, high = sector, min(low, z), max(high, z)
        tables[0, sector] = min(tables[0, sector], distance)
        tables[1, sector] = max(tables[1, sector], distance)
        if distance < _FAR:
            tables[2, sector] = max(tables[2, sector], distance)
            tables[3, sector] += 1
            tables[4, sector] = min(tables[4, sector], z)
            tables[5, sector] = max(tables[5, sector], z)
    return low, high
