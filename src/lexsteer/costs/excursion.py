"""How far a body sticks out of a zone, along its whole way.

The arguments are those of `tracks.Tracks`, `obstacles.Obstacles` and `arm.Arcs`, in turn.
"""

from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Record, Records
from lexsteer.core.kernels import inner
from lexsteer.costs.tracks import (
    PRECISION,
    aim,
    find_normal,
    forget,
    guide_and_gradient,
    lay_track,
    nearest_obstacle,
    note_way,
    place_on,
    while_leaving,
)
from lexsteer.geometry.arm import bulge_to
from lexsteer.geometry.grids import Cells, grid_contact
from lexsteer.geometry.obstacles import FAR, distance_to
from lexsteer.geometry.shape import ABSENT, GRID

_FINEST = 2.0**-24  # of a stretch


@inner
def excursion(
    points: Floats,
    times: Floats,
    target: float,
    gradient: Floats,
    settings: Record,
    radii: Floats,
    starts_inside: Floats,
    last_worst: Indices,
    corners: Floats,
    track: Records,
    probe: Record,
    to_mend: Floats,
    ways: Records,
    parts: Records,
    cells: Cells | None,
    frame: Record,
    joints: Records | None,
    spheres: Any,
    levers: Floats | None,
    values: Any,
    bends: Any,
) -> tuple[float, float]:
    """The score of `KeepIn`.

    A piece of the way is no further out than it is from any one part of the zone. Pieces are
    halved until a place on them is as far out as that bound, so no gap between two parts is missed.
    """
    worst, allowed, head, tail = -np.inf, settings["target"], track[-2], track[-1]
    forget(to_mend)
    for sphere in range(len(radii)):
        lay_track(points, times, settings, sphere, track)
        radius, at_start, is_leaving = radii[sphere], 0.0, settings["excuses_start"] != 0
        for stretch in range(to_mend.shape[1]):
            first, last = track[stretch], track[stretch + 1]
            if is_leaving:
                gap = nearest_obstacle(parts, cells, frame, 0, len(parts), first, probe)[0]
                is_leaving = allowed < radius + gap and gap < FAR  # An empty zone has no way in.
                at_start = at_start if stretch else radius + gap
                starts_inside[0] = max(starts_inside[0], at_start - allowed)
            bulge = bulge_to(last["row"], sphere, levers, bends) if last["row"] else 0.0
            begin, size, furthest = 0.0, 1.0, -np.inf
            while begin < 1:
                size = min(size, 1 - begin)
                place_on(first, last, begin, sphere, joints, spheres, values, head)
                place_on(first, last, begin + size, sphere, joints, spheres, values, tail)
                known = max(furthest, min(target, worst)) - radius
                spare = bulge if joints is None else bulge * size * size
                bound, along = _furthest_from_any(parts, cells, frame, head, tail, known, probe)
                if bound + spare > known:
                    # Where the path sets out from is not held against it.
                    is_start = (
                        stretch == 0 and begin == 0 and along == 0 and settings["has_lead_in"] != 0
                    )
                    share = begin + size * (1.0 if is_start else along)
                    place_on(first, last, share, sphere, joints, spheres, values, tail)
                    gap, nearest = nearest_obstacle(parts, cells, frame, 0, len(parts), tail, probe)
                    is_settled = gap >= bound - 1e-9 or (
                        is_start and radius + bound <= max(allowed, at_start)
                    )
                    if size > _FINEST and not (
                        is_settled and (joints is None or spare <= PRECISION)
                    ):
                        size /= 2
                        continue
                    cost = need = radius + gap + spare
                    furthest = max(furthest, cost)
                    if is_leaving:
                        cost, need = while_leaving(cost, radius + gap, at_start, allowed)
                    if cost > worst:
                        worst = cost
                        last_worst[0], last_worst[1], last_worst[2] = sphere, stretch, nearest
                    if need > to_mend[sphere, stretch]:
                        to_mend[sphere, stretch] = need
                        find_normal(parts, cells, frame, nearest, tail, probe)
                        note_way(ways[sphere, stretch], share, probe, 1.0)
                begin, size = begin + size, 2 * size
    return worst, guide_and_gradient(to_mend, ways, target, track, settings["dimensions"], gradient)


@inner
def _furthest_from_any(
    parts: Records,
    cells: Cells | None,
    frame: Record,
    head: Record,
    tail: Record,
    known: float,
    probe: Record,
) -> tuple[float, float]:
    """The least, over the zone's parts, of how far a piece gets from it, and where it does."""
    bound, along = FAR, 1.0
    for number in range(len(parts)):
        part = parts[number]
        if part["code"] == ABSENT:
            continue
        # A shape is convex, so one of the ends is furthest.
        aim(part, tail, tail, probe)
        at_tail = distance_to(part, cells, frame, probe)
        aim(part, head, tail, probe)
        at_head = distance_to(part, cells, frame, probe)
        own, share = max(at_head, at_tail), 0.0 if at_head > at_tail else 1.0
        if cells is not None:  # noqa: SIM102 (Numba leaves out a branch that tests for None alone.)
            if part["code"] == GRID:
                own, share = grid_contact(cells, frame, probe, -1.0, -known, 1)
                own = -own
        if own < bound:
            bound, along = own, share
    return bound, along
