"""Seeded residential blocks around a three-way junction.

The street section is that of CARLA's Town01 (MIT, Computer Vision Center, UAB). Its file has no
lawns, houses or ramps, so those are ours.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from lexsteer.benchmarks.delivery.town import Kind, Patch, Point, Town

CURB_HEIGHT = 0.1524
CURB = 4.3  # from the street's centre line: a lane of 4 m and a shoulder of 0.3 m
FRONTAGE = 8.3  # where the 4 m sidewalk ends
_RAMP_END = CURB + 1.5
_LOT_DEPTH = 22.0
_BACK = FRONTAGE + _LOT_DEPTH
_HALF_LENGTH = 56.0
_SIDE_STREET_LOTS = 34.0
_LOT_WIDTH = 16.0
_DOOR_STANDOFF = 1.4  # from the wall to where the parcel is left
_TERRACE_RAMP = 3.0

Span = tuple[float, float]


@dataclass(frozen=True)
class _Side:
    """One side of a street: u runs along it, and v away from its centre line."""

    origin: Point
    along: Point
    outward: Point
    patches: list[Patch] = field(default_factory=list)
    doors: list[Point] = field(default_factory=list)

    def point(self, u: float, v: float) -> Point:
        x, y = np.add(self.origin, np.multiply(u, self.along) + np.multiply(v, self.outward))
        return float(x), float(y)

    def add(self, kind: Kind, u: Span, v: Span, height: float, rise: float = 0.0) -> None:
        """A patch at `height` on its street side, and higher by `rise` on the other."""
        (x0, y0), (x1, y1) = self.point(u[0], v[0]), self.point(u[1], v[1])
        grade = rise / (v[1] - v[0])
        slope = (grade * self.outward[0], grade * self.outward[1])
        low, high = (min(x0, x1), min(y0, y1)), (max(x0, x1), max(y0, y1))
        self.patches.append(Patch(kind, low, high, height + rise / 2, slope))

    def lot(self, start: float, end: float) -> "_Side":
        """The same side, with u counted from `start` towards `end`."""
        sense = 1 if end > start else -1
        along = (sense * self.along[0], sense * self.along[1])
        return replace(self, origin=self.point(start, 0), along=along)


@lru_cache(maxsize=8)
def make_town(seed: int) -> Town:
    """A street along x, and a side street that leaves it to the north."""
    rng = np.random.default_rng(seed)
    junction = rng.uniform(-20, 20)
    main = _HALF_LENGTH + junction, _HALF_LENGTH - junction
    side_end = _BACK + _SIDE_STREET_LOTS
    corner_ramp = (FRONTAGE + 0.3, FRONTAGE + 2.7)
    west, east, north, south = (-1, 0), (1, 0), (0, 1), (0, -1)
    # Each side's directions, its sidewalk and its lots along u, and where its curb ramp is.
    plans = [
        (west, south, (0, main[0]), (0, main[0]), corner_ramp),
        (east, south, (0, main[1]), (0, main[1]), corner_ramp),
        (west, north, (CURB, main[0]), (FRONTAGE, main[0]), corner_ramp),
        (east, north, (CURB, main[1]), (FRONTAGE, main[1]), corner_ramp),
        (north, west, (FRONTAGE, side_end), (_BACK, side_end), corner_ramp),
        (north, east, (FRONTAGE, side_end), (_BACK, side_end), corner_ramp),
    ]
    patches: list[Patch] = []
    doors: list[Point] = []
    sidewalks = []
    for along, outward, sidewalk, lots, ramp in plans:
        side = _Side((junction, 0.0), along, outward, patches, doors)
        side.add(Kind.LAWN, lots, (FRONTAGE, _BACK), CURB_HEIGHT)
        edges = np.linspace(*lots, 1 + round((lots[1] - lots[0]) / _LOT_WIDTH))
        edges[1:-1] += rng.uniform(-1, 1, len(edges) - 2)
        ramps = [ramp]
        for ends in pairwise(edges):
            start, end = rng.permutation(ends)
            apron = _build_lot(side.lot(start, end), abs(end - start), rng)
            first, last = sorted(start + np.sign(end - start) * u for u in apron)
            ramps.append((first, last))
        _build_sidewalk(side, sidewalk, ramps, rng)
        middle = (_RAMP_END + FRONTAGE) / 2
        sidewalks.append((side.point(sidewalk[0] + 2, middle), side.point(sidewalk[1] - 2, middle)))
    # Tall things go last, so that no neighbour's lawn is laid over them.
    patches.sort(key=lambda patch: patch.kind >= Kind.HOUSE)
    return Town(tuple(patches), tuple(doors), tuple(sidewalks))


def _build_sidewalk(side: _Side, span: Span, ramps: list[Span], rng: np.random.Generator) -> None:
    """A raised sidewalk, cut down to the road at each of `ramps`, with lamps along its curb."""
    side.add(Kind.SIDEWALK, span, (_RAMP_END, FRONTAGE), CURB_HEIGHT)
    reached = span[0]
    for first, last in [*sorted(ramps), (span[1], span[1])]:
        if first > reached:
            side.add(Kind.SIDEWALK, (reached, first), (CURB, _RAMP_END), CURB_HEIGHT)
        if first > reached + 5 and rng.random() < 0.6:
            lamp = rng.uniform(reached + 1.5, first - 1.5)
            side.add(Kind.POST, (lamp, lamp + 0.25), (CURB + 0.4, CURB + 0.65), 4.0)
        if last > max(first, reached):
            side.add(Kind.RAMP, (max(first, reached), last), (CURB, _RAMP_END), 0.0, CURB_HEIGHT)
        reached = max(reached, last)


def _build_lot(lot: _Side, width: float, rng: np.random.Generator) -> Span:
    """A house with its driveway at small u. Returns the span of the driveway's apron."""
    wall = FRONTAGE + rng.uniform(7, 10)
    drive = (1.2, 1.2 + rng.uniform(3.2, 5.2))
    door = rng.uniform(drive[1] + 2.5, min(drive[1] + 6.5, width - 3))
    walk = (door - 0.9, door + 0.9)
    terrace = rng.uniform(0.2, 0.3) if rng.random() < 0.2 else 0.0
    level = CURB_HEIGHT + terrace

    if terrace:
        # A retaining wall meets the sidewalk. The driveway climbs it; the front walk has a step.
        for u in ((0.0, drive[0]), (drive[1], width)):
            lot.add(Kind.LAWN, u, (FRONTAGE, _BACK), level)
        lot.add(Kind.RAMP, drive, (FRONTAGE, FRONTAGE + _TERRACE_RAMP), CURB_HEIGHT, terrace)
        lot.add(Kind.LAWN, drive, (FRONTAGE + _TERRACE_RAMP, _BACK), level)
    lot.add(Kind.PAVING, drive, (FRONTAGE + (_TERRACE_RAMP if terrace else 0), wall), level)
    has_front_walk = rng.random() < 0.7
    if has_front_walk:
        lot.add(Kind.PAVING, walk, (FRONTAGE, wall), level)
    if terrace or not has_front_walk or rng.random() < 0.4:
        lot.add(Kind.PAVING, (drive[1], walk[1]), (wall - 2.6, wall - 0.6), level)
    porch = rng.choice([0.0, 0.05])
    lot.add(Kind.PAVING, (door - 1.2, door + 1.2), (wall - 2.6, wall), level + porch)
    lot.add(Kind.STEP, (door - 0.7, door + 0.7), (wall - 0.5, wall), level + porch + 0.17)
    lot.doors.append(lot.point(door, wall - _DOOR_STANDOFF))

    lot.add(Kind.HOUSE, (drive[0], width - 1.5), (wall, wall + 9), level + 3.5)
    garden = (walk[1] + 1.0, width - 1.0)
    if garden[1] - garden[0] > 1.5:
        front = rng.uniform(FRONTAGE + 0.8, wall - 4.5)
        if (draw := rng.random()) < 0.4:
            lot.add(Kind.BED, garden, (front, front + 1.2), level + rng.uniform(0.16, 0.28))
        elif draw < 0.8:
            trunk = rng.uniform(garden[0], garden[1] - 0.4)
            lot.add(Kind.POST, (trunk, trunk + 0.4), (front + 1, front + 1.4), level + 3.0)
    if rng.random() < 0.35:
        fence = level + rng.uniform(0.9, 1.3)
        lot.add(Kind.FENCE, (width - 0.15, width - 0.05), (FRONTAGE + 0.1, wall + 4), fence)
        if rng.random() < 0.5:
            lot.add(
                Kind.FENCE, (walk[1] + 0.3, width - 0.05), (FRONTAGE + 0.1, FRONTAGE + 0.2), fence
            )
    return drive[0] - 0.6, drive[1] + 0.6
