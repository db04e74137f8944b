"""How deep a body goes into any obstacle, along its whole way.

The arguments are those of `tracks.Tracks` and `obstacles.Obstacles`, then those of `arm.Arcs`.
"""

import math
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Record, Records
from lexsteer.core.edit import dot
from lexsteer.core.kernels import inline, inner
from lexsteer.costs.probing import aim, nearest_obstacle, slack_of, way_out
from lexsteer.costs.self_overlap import self_overlap
from lexsteer.costs.tracks import (
    AGAINST,
    LINK,
    MOST_PARTS,
    NODE,
    PRECISION,
    STRETCH,
    forget,
    guide_and_gradient,
    lay_track,
    next_node,
    note_way,
    note_worst,
    place_on,
    spread_delays,
    while_leaving,
)
from lexsteer.geometry.arm import bulge_to
from lexsteer.geometry.boxes import box_detour
from lexsteer.geometry.grids import Cells
from lexsteer.geometry.obstacles import FAR, contact_with, distance_to, turn_back
from lexsteer.geometry.shape import ABSENT, BOX, GRID


@inner
def intrusion(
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
    probe: Record,
    to_mend: Floats,
    ways: Records,
    obstacles: Records,
    cells: Cells | None,
    frame: Record,
    cubes: Records | None,
    corners: Any,
    joints: Records | None,
    levers: Floats | None,
    values: Any,
    bends: Any,
    pairs: Records | None,
    stack: Any,
    overlaps: Any,
) -> tuple[float, float]:
    """The score of `Clearance`. With an empty `gradient`, it leaves the depths in `to_mend`.

    A stretch is passed over where it can be neither above `target` nor the worst. The last three
    arguments are those of `self_overlap.Pairs`.
    """
    stretches, worst, allowed, rows = to_mend.shape[1], -FAR, settings["target"], tracks[-1]
    takes_detours, head, tail = target < np.inf and len(gradient) > 0, rows[-2], rows[-1]
    duration, likeliest = max(times[-1], settings["stands_until"]), last_worst[LINK]
    forget(to_mend, spans)
    # The sooner the worst is known, the more can be passed over. It is near the last trial's.
    if last_worst[AGAINST] >= 0 and starts_inside[0] == 0:
        node, number = last_worst[NODE], last_worst[AGAINST]
        lay_track(points, times, settings, spheres[node], spans[node], rows, tracks[node])
        end, own = tracks[node, last_worst[STRETCH] + 1], obstacles[number : number + 1]
        gap = nearest_obstacle(own, cells, frame, cubes, corners, end, probe)[0]
        worst = spheres[node]["radius"] + settings["margin"] - gap - 1e-9

    for turn in range(len(links)):
        link = (likeliest - turn + len(links)) % len(links)
        root, body_end, leaving, at_start = links[link, 0], 0, 0, 0.0
        lay_track(points, times, settings, spheres[root], spans[root], rows, tracks[root])
        widest, is_tree = bulge_to(0, root, levers, bends), spheres[root]["size"] > 1
        for number in range(len(obstacles)):
            obstacle = obstacles[number]
            thickening = settings["least_depth"] - obstacle["half_thickness"]
            margin = max(settings["margin"], thickening - spheres[root]["least"])
            reach = spheres[root]["radius"] + margin - min(allowed, worst) + widest
            is_skipped = (
                obstacle["code"] == ABSENT
                or _is_beyond(obstacle, spans[root], duration, reach)
                or (spheres[root]["is_still"] and obstacle["speed"] == 0)
            )
            if obstacle["allowed"] & links[link, 1] or (is_skipped and not obstacle["others"]):
                continue
            if number >= body_end:
                # A robot that starts inside is on its way out for the first `leaving` stretches.
                body_end = number + 1 + obstacle["others"]
                leaving, at_start = way_out(
                    points, times, settings, spheres, tracks, spans, probe,
                    obstacles[number:body_end], cells, frame, cubes, corners, root, margin, -1.0,
                )  # fmt: skip
                starts_inside[0] = max(starts_inside[0], at_start - allowed if leaving else 0.0)
            slack, horizon = widest, np.inf
            if cells is not None:  # noqa: SIM102 (Numba leaves out a branch that tests for None alone.)
                if obstacle["code"] == GRID:
                    slack, horizon = slack + slack_of(cells, frame), frame["horizon"]

            node, spans[root]["begin"], spans[root]["end"] = root, 0, 0 if is_skipped else stretches
            while node < root + spheres[root]["size"]:
                sphere, span, track = spheres[node], spans[node], tracks[node]
                lay_track(points, times, settings, sphere, span, rows, track)
                radius, near_begin, near_end = sphere["radius"] + margin, stretches, 0
                following, stop = span["begin"], span["end"]
                if _is_beyond(obstacle, span, duration, radius - min(allowed, worst) + widest):
                    following = stop
                while following < stop:
                    stretch, enough = following, max(radius - target, min(radius - worst, horizon))
                    first, last, row = track[stretch], track[stretch + 1], rows[stretch + 1]["row"]
                    aim(obstacle, first, last, probe)
                    gap = distance_to(obstacle, cells, frame, cubes, corners, probe, True)
                    # The distance falls no faster than the two move, so the next stretches are
                    # far too.
                    spare = gap - slack - enough if radius - gap <= worst else -np.inf
                    spare += _closing(obstacle, first)
                    while following < stop and _closing(obstacle, track[following + 1]) <= spare:
                        following += 1
                    if following > stretch:
                        continue
                    following += 1
                    if sphere["size"] > 1:
                        spare = enough - gap + _closing(obstacle, first)
                        while following < stop and _closing(obstacle, track[following]) <= spare:
                            following += 1
                        near_begin, near_end = min(near_begin, stretch), following
                        continue
                    # Of a link's many spheres, only the deepest guides it.
                    most = (
                        radius - gap + slack + _closing(obstacle, last) - _closing(obstacle, first)
                    )
                    if is_tree and most <= min(worst, to_mend[link, stretch]):
                        continue

                    gap, along = contact_with(
                        obstacle, cells, frame, cubes, corners, probe, enough + widest,
                        settings["samples"],
                    )  # fmt: skip
                    bulge, parts = bulge_to(row, node, levers, bends) if row else 0.0, 1
                    most = radius - gap + bulge
                    # Only an arc that could be the worst is worth following closely.
                    if most <= (worst if len(gradient) else min(worst, target)):
                        bulge = 0.0
                    elif bulge > PRECISION and joints is not None:
                        parts = int(min(math.sqrt(bulge / PRECISION) + 1, MOST_PARTS))
                    for part in range(-1 if parts > 1 else 0, parts):
                        end = last
                        if parts > 1:
                            head, tail = tail, head
                            place_on(
                                first, last, row, (part + 1) / parts, sphere, joints, values, tail
                            )
                            if part < 0:
                                continue
                            end = tail
                            aim(obstacle, head, tail, probe)
                            gap, along = contact_with(
                                obstacle, cells, frame, cubes, corners, probe, enough + PRECISION, 1
                            )
                        if stretch == 0 and part == 0 and along == 0 and settings["has_lead_in"]:
                            # Where the path sets out from is not held against it.
                            aim(obstacle, end, end, probe)
                            gap = contact_with(
                                obstacle, cells, frame, cubes, corners, probe, enough, 1
                            )[0]
                            along = 1.0
                        cost = need = min(radius - gap + bulge / parts**2, most)
                        if stretch < leaving:
                            cost, need = while_leaving(cost, radius - gap, at_start, allowed)
                        elif takes_detours and obstacle["code"] == BOX and gap <= 0:
                            depth, along = box_detour(obstacle, probe, -gap, along)
                            need += depth + gap
                        if cost > worst:
                            worst = cost
                            note_worst(last_worst, link, node, stretch, number)
                        if need > to_mend[link, stretch]:
                            to_mend[link, stretch], way = need, ways[link, stretch]
                            turn_back(obstacle, probe["normal"])
                            note_way(way, node, (part + along) / parts, probe["normal"], -1.0)
                            way["by_time"] = dot(probe["normal"], obstacle["velocity"])
                node = next_node(spheres, spans, node, near_begin, near_end)

    if pairs is not None:
        worst = self_overlap(
            points, times, target, settings, spheres, links, starts_inside, last_worst, tracks,
            spans, to_mend, ways, joints, levers, values, bends, pairs, stack, overlaps, worst,
        )  # fmt: skip
    if not len(gradient):
        return worst, worst
    guide = guide_and_gradient(to_mend, ways, target, rows, settings, spheres, gradient)
    if settings["pace"] > 0:
        spread_delays(to_mend[0], ways[0], rows, tracks[0], settings["pace"], gradient)
    return worst, guide


@inline
def _closing(obstacle: Record, end: Record) -> float:
    """The most that a sphere and an obstacle can have closed in by a track's `end`."""
    closing: float = end["driven"] + obstacle["speed"] * end["time"]
    return closing


@inline
def _is_beyond(obstacle: Record, span: Record, duration: float, enough: float) -> bool:
    """Whether the obstacle stays further than `enough` from all between a track's corners."""
    low, high, first, last, squared = (
        obstacle["low"],
        obstacle["high"],
        span["low"],
        span["high"],
        0.0,
    )
    for axis in range(len(low)):
        squared += max(low[axis] - last[axis], first[axis] - high[axis], 0.0) ** 2
    return bool(squared > max(enough + obstacle["speed"] * duration, 0.0) ** 2)
