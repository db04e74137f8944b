"""How deep a body goes into any obstacle, along its whole way.

The arguments are those of `tracks.Tracks`, `obstacles.Obstacles` and `arm.Arcs`, in turn.
"""

import math
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Record, Records
from lexsteer.core.edit import dot
from lexsteer.core.kernels import inline, inner
from lexsteer.costs.tracks import (
    PRECISION,
    aim,
    find_corners,
    forget,
    guide_and_gradient,
    lay_track,
    nearest_obstacle,
    note_way,
    place_on,
    spread_delays,
    take_corners,
    while_leaving,
)
from lexsteer.geometry.arm import bulge_to
from lexsteer.geometry.boxes import box_detour
from lexsteer.geometry.grids import SLACK, Cells
from lexsteer.geometry.obstacles import FAR, contact_with, distance_to
from lexsteer.geometry.shape import ABSENT, BOX, GRID

_MOST_PARTS = 1024


@inner
def intrusion(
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
    obstacles: Records,
    cells: Cells | None,
    frame: Record,
    joints: Records | None,
    spheres: Any,
    levers: Floats | None,
    values: Any,
    bends: Any,
) -> tuple[float, float]:
    """The score of `Clearance`. With an empty `gradient`, it leaves the depths in `to_mend`.

    A stretch is passed over where it can be neither above `target` nor the worst.
    """
    stretches, worst, allowed = to_mend.shape[1], -FAR, settings["target"]
    takes_detours, head, tail = target < np.inf and len(gradient) > 0, track[-2], track[-1]
    forget(to_mend)
    find_corners(points, corners)
    duration, likeliest = max(times[-1], settings["stands_until"]), last_worst[0]
    # The sooner the worst is found, the more can be passed over.
    for turn in range(len(radii)):
        sphere, has_track = (likeliest - turn + len(radii)) % len(radii), False
        take_corners(corners, sphere, settings)
        widest = bulge_to(0, sphere, levers, bends)
        body_end, leaving, at_start = 0, 0, 0.0
        for number in range(len(obstacles)):
            obstacle = obstacles[number]
            radius = max(radii[sphere], settings["least_depth"] - obstacle["half_thickness"])
            enough = radius - min(allowed, worst) + widest
            is_far = obstacle["code"] == ABSENT or _is_beyond(obstacle, settings, duration, enough)
            if not has_track and (obstacle["others"] or not is_far):
                lay_track(points, times, settings, sphere, track)
                has_track = True
            if number == body_end:
                # A robot that starts inside is on its way out for the first `leaving` stretches.
                body_end, leaving = number + 1 + obstacle["others"], 0
                while (
                    settings["excuses_start"]
                    and leaving < stretches
                    and (obstacle["others"] or not is_far)
                ):
                    gap = nearest_obstacle(
                        obstacles, cells, frame, number, body_end, track[leaving], probe
                    )[0]
                    if radius - gap <= allowed:
                        break
                    at_start = at_start if leaving else radius - gap
                    starts_inside[0] = max(starts_inside[0], at_start - allowed)
                    leaving += 1
            slack, horizon = widest, np.inf
            if cells is not None:  # noqa: SIM102 (Numba leaves out a branch that tests for None alone.)
                if obstacle["code"] == GRID:
                    slack, horizon = slack + SLACK * frame["resolution"], frame["horizon"]

            following = stretches if is_far else 0
            while following < stretches:
                stretch, enough = following, max(radius - target, min(radius - worst, horizon))
                first, last = track[stretch], track[stretch + 1]
                aim(obstacle, first, last, probe)
                gap = distance_to(obstacle, cells, frame, probe)
                # The distance falls no faster than the two move, so the next stretches are far too.
                spare = (
                    gap - slack - enough + _closing(obstacle, first)
                    if radius - gap <= worst
                    else -np.inf
                )
                while following < stretches and _closing(obstacle, track[following + 1]) <= spare:
                    following += 1
                if following > stretch:
                    continue

                following += 1
                gap, along = contact_with(
                    obstacle, cells, frame, probe, enough + widest, settings["samples"]
                )
                bulge, parts = (
                    bulge_to(last["row"], sphere, levers, bends) if last["row"] else 0.0,
                    1,
                )
                most = radius - gap + bulge
                # Only an arc that could be the worst is worth following closely.
                if most <= (worst if len(gradient) else min(worst, target)):
                    bulge = 0.0
                elif bulge > PRECISION and joints is not None:
                    parts = int(min(math.sqrt(bulge / PRECISION) + 1, _MOST_PARTS))
                    place_on(first, last, 0.0, sphere, joints, spheres, values, tail)
                for part in range(parts):
                    begin, end = first, last
                    if parts > 1:
                        head, tail = tail, head
                        place_on(
                            first, last, (part + 1) / parts, sphere, joints, spheres, values, tail
                        )
                        begin, end = head, tail
                        aim(obstacle, begin, end, probe)
                        gap, along = contact_with(
                            obstacle, cells, frame, probe, enough + PRECISION, 1
                        )
                    if stretch == 0 and part == 0 and along == 0 and settings["has_lead_in"]:
                        # Where the path sets out from is not held against it.
                        aim(obstacle, end, end, probe)
                        gap, along = contact_with(obstacle, cells, frame, probe, enough, 1)[0], 1.0
                    cost = need = min(radius - gap + bulge / parts**2, most)
                    if stretch < leaving:
                        cost, need = while_leaving(cost, radius - gap, at_start, allowed)
                    elif takes_detours and obstacle["code"] == BOX and gap <= 0:
                        depth, along = box_detour(obstacle, probe, -gap, along)
                        need += depth + gap
                    if cost > worst:
                        worst = cost
                        last_worst[0], last_worst[1], last_worst[2] = sphere, stretch, number
                    if need > to_mend[sphere, stretch]:
                        to_mend[sphere, stretch] = need
                        note_way(ways[sphere, stretch], (part + along) / parts, probe, -1.0)
                        ways[sphere, stretch]["by_time"] = dot(
                            probe["normal"], obstacle["velocity"]
                        )
    if not len(gradient):
        return worst, worst
    guide = guide_and_gradient(to_mend, ways, target, track, settings["dimensions"], gradient)
    if settings["pace"] > 0:
        spread_delays(to_mend[0], ways[0], track, settings["pace"], gradient)
    return worst, guide


@inline
def _closing(obstacle: Record, end: Record) -> float:
    """The most that a sphere and an obstacle can have closed in by a track's `end`."""
    closing: float = end["driven"] + obstacle["speed"] * end["time"]
    return closing


@inline
def _is_beyond(obstacle: Record, corners: Record, duration: float, enough: float) -> bool:
    """Whether the obstacle stays further than `enough` from all between a track's `corners`."""
    low, high, first, last, squared = (
        obstacle["low"],
        obstacle["high"],
        corners["low"],
        corners["high"],
        0.0,
    )
    for axis in range(len(low)):
        squared += max(low[axis] - last[axis], first[axis] - high[axis], 0.0) ** 2
    return bool(squared > max(enough + obstacle["speed"] * duration, 0.0) ** 2)
