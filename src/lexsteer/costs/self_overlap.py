"""How deep a body's links go into each other, along their whole way.

Two links are compared by the way from one to the other. The joints that carry both only turn that
way, so it bends far less than their own tracks do.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Record, Records
from lexsteer.core.kernels import inline, inner
from lexsteer.costs.tracks import (
    ITSELF,
    MOST_PARTS,
    PRECISION,
    Laying,
    Tracks,
    lay_track,
    least_to_guide,
    note_way,
    note_worst,
    while_leaving,
)
from lexsteer.geometry.arm import bulge_to, carried_between
from lexsteer.geometry.obstacles import FAR
from lexsteer.geometry.shape import record_type
from lexsteer.geometry.triples import ZERO, dot, minus, nearest_to_zero, triple

_OVERLAP = record_type(3, "away", "depth on_chords along", "node other")


class Pairs(NamedTuple):
    """The links that must not touch, and room to work. Arrays have an axis for the robots."""

    pairs: Records | None = None  # (P,) of `PAIR`
    stack: Indices | None = None  # (N + 1, 4): two nodes, and the stretches to compare them on
    overlaps: Records | None = None  # (S,): one pair's deepest on each stretch

    @classmethod
    def of(cls, pairs: Records, tracks: Tracks) -> "Pairs":
        """For the `pairs` `(P,)` among the links of `tracks`."""
        stack = np.empty((1, tracks.spheres.shape[1] + 1, 4), np.int64)
        return cls(pairs[None], stack, np.empty((1, tracks.to_mend.shape[2]), _OVERLAP))


@inner
def self_overlap(
    laying: Laying,
    target: float,
    links: Indices,
    starts_inside: Floats,
    last_worst: Indices,
    to_mend: Floats,
    ways: Records,
    joints: Records | None,
    levers: Any,
    values: Any,
    bends: Any,
    pairs: Records,
    stack: Indices,
    overlaps: Records,
    worst: float,
) -> float:
    """The `worst` of `intrusion`, with the links' overlaps. It fills the second half of `to_mend`.

    Some links are always near each other, and would hide the gap to the scene. So the gaps between
    links count only where there is no scene.
    """
    settings = laying[2]
    margin, allowed, has_scene = max(settings["least_depth"], 0.0), settings["target"], worst > -FAR
    for pair in pairs:
        floor = 0.0 if has_scene else min(min(allowed, target, worst) - margin, 0.0)
        if worst > allowed:
            floor = max(floor, least_to_guide(allowed, worst, True) - margin)
        is_found, at_start = _find_overlaps(
            laying,
            links,
            joints,
            levers,
            values,
            bends,
            pair,
            stack,
            overlaps,
            floor,
            worst - margin,
        )
        is_leaving = settings["excuses_start"] != 0 and at_start + margin > allowed
        if is_leaving:
            starts_inside[0] = max(starts_inside[0], at_start + margin - allowed)
        for stretch in range(len(overlaps) if is_found else 0):
            overlap, link = overlaps[stretch], len(links) + pair["second"]
            cost = need = overlap["depth"] + margin
            is_leaving &= cost > allowed
            if is_leaving:
                shortfall = overlap["on_chords"] + margin
                cost, need = while_leaving(cost, shortfall, at_start + margin, allowed)
            if cost > worst:
                worst = cost
                note_worst(
                    last_worst, pair["second"], overlap["node"], stretch, ITSELF - overlap["other"]
                )
            if need > to_mend[link, stretch]:
                to_mend[link, stretch], way = need, ways[link, stretch]
                note_way(way, overlap["node"], overlap["along"], overlap["away"], -1.0)
                way["other"] = overlap["other"]
    return worst


@inline
def _find_overlaps(
    laying: Laying,
    links: Indices,
    joints: Records | None,
    levers: Any,
    values: Any,
    bends: Any,
    pair: Record,
    stack: Indices,
    overlaps: Records,
    floor: float,
    certain: float,
) -> tuple[bool, float]:
    """Whether two links overlap by more than `floor`, and by how much they do at the start.

    An arc that cannot be deeper than what is `certain` is not followed closely.
    """
    _, _, _, spheres, _, tracks = laying
    a, b = links[pair["second"], 0], links[pair["first"], 0]
    rows, ancestor = tracks[-1], pair["ancestor"]
    widest = bulge_to(0, a, levers, bends) + bulge_to(0, b, levers, bends)
    shared, apart = _bends_of(0, a, b, ancestor, levers, bends)
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = a, b, 0, len(overlaps)
    depth, is_found, at_start = 1, False, -np.inf
    while depth:
        depth -= 1
        a, b, following, stop = stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3]
        for node in (a, b):
            lay_track(laying, node, following, stop)
        radii, own, other = spheres[a]["radius"] + spheres[b]["radius"], tracks[a], tracks[b]
        are_leaves, near_begin, near_end = spheres[a]["size"] + spheres[b]["size"] == 2, stop, 0
        while following < stop:
            stretch, following = following, following + 1
            start = minus(triple(own[stretch]["place"]), triple(other[stretch]["place"]))
            end = minus(triple(own[following]["place"]), triple(other[following]["place"]))
            along, away = nearest_to_zero(start, minus(end, start))
            distance, driven = math.sqrt(dot(away, away)), _driven(own, other, following)
            longest = distance + widest + driven - _driven(own, other, stretch)
            roughly = radii - distance + apart + shared * longest
            if roughly <= floor:
                spare = driven + distance - widest - radii + floor
                while following < stop and _driven(own, other, following + 1) <= spare:
                    following += 1
                continue
            if is_found and stretch and roughly <= overlaps[stretch]["depth"]:
                continue
            if not are_leaves:
                near_begin, near_end = min(near_begin, stretch), following
                continue

            if stretch == 0 and radii - math.sqrt(dot(start, start)) > floor:
                at_start = max(at_start, radii - math.sqrt(dot(start, start)))
            row, on_chords = rows[following]["row"], radii - distance
            turning, bulge = _bends_of(row, a, b, ancestor, levers, bends) if row else (0.0, 0.0)
            most, overlap = on_chords + bulge + turning * longest, overlaps[stretch]
            if most <= floor or (is_found and most <= overlap["depth"]):
                continue
            if joints is not None:
                certain = max(certain, 2 * on_chords - most)
                if most > max(on_chords, certain):
                    parts = int(min(math.sqrt(bulge / PRECISION) + 1, MOST_PARTS))
                    on_chords = radii - _least_on_arcs(
                        spheres[a], spheres[b], ancestor, joints, values, row, parts
                    )
                    most = on_chords + bulge / parts**2
            for each in range(len(overlaps) if most > floor and not is_found else 0):
                overlaps[each]["depth"], is_found = -np.inf, True
            if most > floor and most > overlap["depth"]:
                overlap["depth"], overlap["on_chords"], overlap["along"] = most, on_chords, along
                overlap["node"], overlap["other"] = a, b
                for axis in range(3):
                    overlap["away"][axis] = away[axis] / distance if distance > 0 else 0.577

        # The larger of the two is taken apart.
        opens_own = spheres[b]["size"] == 1 or (
            spheres[a]["size"] > 1 and spheres[a]["radius"] > spheres[b]["radius"]
        )
        parent = a if opens_own else b
        child = parent + 1
        while near_begin < near_end and child < parent + spheres[parent]["size"]:
            stack[depth, 0], stack[depth, 1] = (child, b) if opens_own else (a, child)
            stack[depth, 2], stack[depth, 3] = near_begin, near_end
            depth, child = depth + 1, child + spheres[child]["size"]
    return is_found, at_start


@inline
def _driven(own: Records, other: Records, end: int) -> float:
    """The most that two spheres can have closed in by an `end` of their tracks."""
    driven: float = own[end]["driven"] + other[end]["driven"]
    return driven


@inline
def _bends_of(
    row: int, a: int, b: int, ancestor: int, levers: Floats, bends: Floats
) -> tuple[float, float]:
    """How far the way between two spheres can bulge: for each unit of its length, and besides."""
    shared = apart = 0.0
    for joint in range(levers.shape[1]):
        if joint <= ancestor:
            shared += bends[row, joint]
        else:
            apart += (levers[a, joint] + levers[b, joint]) * bends[row, joint]
    return shared, apart


@inner
def _least_on_arcs(
    own: Record, other: Record, ancestor: int, joints: Records, values: Floats, row: int, parts: int
) -> float:
    """The least distance between two centres on the way to `row`, in so many straight `parts`."""
    least, start = np.inf, ZERO
    for part in range(parts + 1):
        end = ZERO
        for sphere in (own, other):
            centre, share = triple(sphere["centre"]), part / parts
            end = minus(
                carried_between(
                    joints, sphere["carrier"], ancestor, centre, 1.0, values, row, share
                ),
                end,
            )
        away = nearest_to_zero(start, minus(end, start))[1] if part else end
        least, start = min(least, dot(away, away)), end
    return math.sqrt(least)
