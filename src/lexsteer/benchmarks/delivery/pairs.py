"""Start and door pairs, by the paper's rules."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

import lexsteer as ls
from lexsteer.benchmarks.delivery.layout import make_town
from lexsteer.benchmarks.delivery.town import STEP_LIMIT, Array, Kind, Point, Town

SHORTEST, MEDIAN, LONGEST = 9.2, 23.4, 66.0
MAX_DETOUR = 1.61
_SPREAD = 0.45  # of the distance's logarithm
_HEADING_ERROR = 0.3
_CELL = 0.2
_MARGIN = 16.0
_CLEARANCE = 0.4


class Pair(NamedTuple):
    """One delivery.

    Attributes:
        start: `(x, y, yaw)` on a sidewalk, facing along it towards the door's side.
        detour: The shortest route on pavement, over the shortest that may cross lawns.
    """

    start: tuple[float, float, float]
    door: Point
    detour: float


@lru_cache(maxsize=64)
def make_pair(seed: int) -> Pair:
    """A pair in the town of `seed`, as far apart as the paper's, with a fair pavement route."""
    town, rng = make_town(seed), np.random.default_rng([seed, 1])
    wanted = 0.0
    while not SHORTEST < wanted < LONGEST:
        wanted = rng.lognormal(np.log(MEDIAN), _SPREAD)
    lines = np.array(town.sidewalks)
    directions = lines[:, 1] - lines[:, 0]
    lengths = np.linalg.norm(directions, axis=1)
    while True:
        line = rng.choice(len(lines), p=lengths / lengths.sum())
        start = lines[line, 0] + rng.random() * directions[line]
        door = np.array(town.doors[rng.integers(len(town.doors))])
        distance = np.linalg.norm(door - start)
        if abs(distance - wanted) > 1 or not SHORTEST <= distance <= LONGEST:
            continue
        if (detour := _detour(town, start, door)) <= MAX_DETOUR:
            x, y = np.copysign(1, directions[line] @ (door - start)) * directions[line]
            yaw = float(np.arctan2(y, x) + rng.uniform(-_HEADING_ERROR, _HEADING_ERROR))
            return Pair((float(start[0]), float(start[1]), yaw), tuple(door.tolist()), detour)


def _detour(town: Town, start: Array, door: Array) -> float:
    low, high = np.minimum(start, door) - _MARGIN, np.maximum(start, door) + _MARGIN
    heights, kinds = town.raster(*(np.arange(*ends, _CELL) for ends in zip(low, high, strict=True)))
    steps = ndimage.morphological_gradient(heights, size=(2, 2)) >= STEP_LIMIT
    for patch in town.patches:  # A fence may lie between two rows of the raster.
        if patch.kind >= Kind.HOUSE:
            (left, bottom), (right, top) = (
                ((np.array(patch[1:3]) - low) / _CELL).astype(int).clip(0)
            )
            steps[bottom : top + 1, left : right + 1] = True
    is_free = _CELL * ndimage.distance_transform_edt(~steps) > _CLEARANCE
    first, last = (tuple(((end - low) / _CELL).round().astype(int)[::-1]) for end in (start, door))
    paved, free = (
        float(ls.navigation.cost_to_go(np.where(allowed, 1.0, np.inf), last).costs[first])
        for allowed in (is_free & (kinds != Kind.LAWN), is_free)
    )
    return paved / free
