"""How far a path runs on a region."""

from typing import Any

import numpy as np
from typing_extensions import Unpack

from lexsteer.core.arrays import Floats, Indices, Record, Records
from lexsteer.core.cost import Level, Score
from lexsteer.core.kernels import inner
from lexsteer.costs.intrusion import intrusion
from lexsteer.costs.probing import find_normal, nearest_obstacle
from lexsteer.costs.region import RegionCost, RegionMap, Shapes
from lexsteer.costs.tracks import Tracks, arcs_of, guide_and_gradient, spread_gradient
from lexsteer.geometry.grids import Cells


class DistanceOn(RegionCost):
    """The distance driven on a region, in workspace units. Its target is 0.

    It is above zero for any path that touches the region, also between waypoints. Within the
    stretch that crosses an edge, the crossing is interpolated. Deep inside a region the distance
    has no sideways gradient, so the path's depth guides instead. If the objective is hard, a robot
    that is on the region may leave it, as for `Clearance`.

    Args:
        map: The region, with `samples`, `capacity` and `**shapes`, as `RegionCost` describes it.
    """

    def __init__(
        self,
        map: RegionMap | None = None,
        *,
        samples: int = 1,
        capacity: int | None = None,
        **shapes: Unpack[Shapes],
    ) -> None:
        super().__init__(map, samples, capacity, shapes)

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        tracks = Tracks.of(
            level, level.dimensions, np.zeros(1), 0 * self.stands_until(level), self.samples
        )
        tracks.settings["target"] = 0.0
        tracks.settings["excuses_start"] &= level.hard_limit is not None
        return _distance_on, (*tracks, *self.obstacles(level, level.dimensions), *arcs_of(level))


@inner
def _distance_on(
    points: Floats,
    times: Floats,
    target: float,
    gradient: Floats,
    settings: Record,
    spheres: Records,
    links: Indices,
    starts_inside: Floats,
    last_worst: Indices,
    tracks: Records,
    spans: Records,
    meetings: Records,
    probe: Record,
    depths: Floats,
    ways: Records,
    parts: Records,
    cells: Cells | None,
    frame: Record,
    cubes: Records | None,
    corners: Any,
    joints: Records | None,
    levers: Floats | None,
    values: Any,
    bends: Any,
) -> tuple[float, float]:
    intrusion(
        points, times, 0.0, gradient[:0], settings, spheres, links, starts_inside, last_worst,
        tracks, spans, meetings, probe, depths, ways, parts, cells, frame, cubes, corners, joints,
        levers, values, bends, None, None, None,
    )  # fmt: skip
    track, rows = tracks[0], tracks[-1]
    total, wants_own_gradient = 0.0, target == np.inf
    for stretch in range(depths.shape[1]):
        head, tail, depth, by_depth = track[stretch], track[stretch + 1], depths[0, stretch], 0.0
        length = tail["driven"] - head["driven"]
        if depth > 0 and length > 0:
            # Along a stretch, the signed distance falls evenly to its least, then rises to the end.
            first = nearest_obstacle(parts, cells, frame, cubes, corners, head, probe)
            last = nearest_obstacle(parts, cells, frame, cubes, corners, tail, probe)
            outside = max(first[0], 0.0) + max(last[0], 0.0)
            inside = max(depth + min(first[0], 0.0), 0.0) + max(depth + min(last[0], 0.0), 0.0)
            share = inside / (inside + outside) if outside > 0 else 1.0
            total += length * share
            for side in range(2 if wants_own_gradient else 0):
                gap, nearest = last if side else first
                end, rate = (
                    tail if side else head,
                    length / (inside + outside) ** 2 if outside > 0 else 0.0,
                )
                by_inside = rate * outside if depth + min(gap, 0.0) > 0 else 0.0
                by_depth, by_gap = by_depth + by_inside, -rate * inside if gap > 0 else by_inside
                find_normal(parts, cells, frame, cubes, corners, nearest, end, probe)
                for axis in range(points.shape[1]):
                    heading = (tail["place"][axis] - head["place"][axis]) / length
                    gradient[rows[stretch + side]["point"], axis] += (
                        by_gap * probe["normal"][axis] + (2 * side - 1) * share * heading
                    )
        if wants_own_gradient:
            depths[0, stretch] = by_depth
    if wants_own_gradient:
        spread_gradient(depths, ways, rows, settings, spheres, gradient)
    if wants_own_gradient or 0 < total <= target:
        return total, total
    guide = guide_and_gradient(depths, ways, 0.0, rows, settings, spheres, gradient)
    return total, target + guide if total > target else min(guide, 0.0)
