"""Boxes, which fill the space from an obstacle's `least` to its `most` along its own axes.

Distances are taken from the faces and never from the centre, so a very large box is exact too.
"""

import math
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats, Record, Records
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.rotations import matrices_of
from lexsteer.geometry.shape import (
    BOX,
    UPRIGHT,
    Shape,
    clear,
    quaternion_fault,
    read_keys,
    scale,
    write_turned,
)

# Nearer than this, rounding may hide a way inside. The faces then give the distance, or less.
_TOUCHING = 1e-7
_TURNS = {2: ("yaw", (0.0,)), 3: ("quat_xyzw", UPRIGHT)}


class Boxes(Shape):
    """Rows are the low corner and the high one; or a centre, the full sizes and a turn.

    That turn is a yaw in the plane, and a quaternion in space.
    """

    name, singular, code, keys, vectors = "boxes", "box", BOX, ("low", "high"), 2

    def widths(self, dimensions: int) -> tuple[int, ...]:
        turned = [2 * dimensions + len(_TURNS[dimensions][1])] if dimensions in _TURNS else []
        return (2 * dimensions, *turned)

    def row_of(self, shape: Mapping[str, Any], place: str, dimensions: int | None) -> Floats:
        if not shape.keys() & {"center", "size"}:
            return super().row_of(shape, place, dimensions)
        axes = dimensions or np.size(shape.get("center", shape.get("size")))
        if axes not in _TURNS:
            raise InputError(f"{place} has a centre, so it needs 2 or 3 axes. Give low and high.")
        key, none = _TURNS[axes]
        sizes = {"center": None, "size": None, key: len(none)}
        row = read_keys(shape, sizes, place, dimensions, {key: none})
        if fault := self.fault(row[None], axes):
            raise InputError(f"{place} cannot be used: {fault}.")
        return row

    def table_of(self, rows: list[Floats]) -> Floats:
        def turned(row: Floats) -> Floats:
            low, high = row.reshape(2, -1)
            return np.concatenate([(low + high) / 2, np.abs(high - low), _TURNS[len(low)][1]])

        widest = max(map(len, rows))
        return super().table_of(
            [turned(row) if (len(row), widest) in ((4, 5), (6, 10)) else row for row in rows]
        )

    def fault(self, rows: Floats, dimensions: int | None) -> str | None:
        if dimensions is None or rows.shape[1] == 2 * dimensions:
            return None
        if (rows[:, dimensions : 2 * dimensions] < 0).any():
            return "a box's size is negative. Rows are the centre, the full sizes, then the turn"
        return quaternion_fault(rows[:, 6:]) if dimensions == 3 else None

    def write(self, rows: Floats, dimensions: int, obstacles: Records) -> None:
        first, second, turn = np.split(rows, [dimensions, 2 * dimensions], axis=-1)
        if turn.size:
            own = write_turned(first, _quaternions(turn), -second / 2, second / 2, obstacles)
            low, high = own - second / 2, own + second / 2
        else:  # Any two opposite corners will do.
            obstacles["low"][..., :dimensions] = low = np.minimum(first, second)
            obstacles["high"][..., :dimensions] = high = np.maximum(first, second)
        obstacles["least"], obstacles["most"] = -np.inf, np.inf
        obstacles["least"][..., :dimensions], obstacles["most"][..., :dimensions] = low, high
        obstacles["half_thickness"] = (high - low).min(axis=-1) / 2

    def outlines(self, row: Floats, dimensions: int) -> list[Floats]:
        low, high, turn = np.split(row, [dimensions, 2 * dimensions])
        sides, loop = np.diag(high - low), np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
        if turn.size:
            sides = (matrices_of(_quaternions(turn))[:dimensions, :dimensions] * high).T
            low, high = low - sides.sum(axis=0) / 2, low + sides.sum(axis=0) / 2
        return [
            corner + sense * loop @ sides[list(pair)]
            for corner, sense in ((low, 1), (high, -1))[: 1 + (len(low) > 2)]
            for pair in combinations(range(len(low)), 2)
        ]


def _quaternions(turns: Floats) -> Floats:
    if turns.shape[-1] == 4:
        return turns
    return np.concatenate([0 * turns, 0 * turns, np.sin(turns / 2), np.cos(turns / 2)], axis=-1)


@inline
def box_distance(box: Record, probe: Record) -> float:
    low, high, start, squared, deepest = box["least"], box["most"], probe["start"], 0.0, -np.inf
    for axis in range(len(start)):
        beyond = max(low[axis] - start[axis], start[axis] - high[axis])
        squared += max(beyond, 0.0) ** 2
        deepest = max(deepest, beyond)
    return math.sqrt(squared) if deepest > 0 else deepest


@inner
def box_contact(box: Record, probe: Record) -> tuple[float, float]:
    along = _nearest(box, probe)
    distance = math.sqrt(_beyond(box, probe, along)[0])
    if distance < _TOUCHING:
        return _deepest(box, probe)
    scale(probe["normal"], 1 / distance)
    return distance, along


@inner
def box_detour(box: Record, probe: Record, depth: float, along: float) -> tuple[float, float]:
    """How far a probe that cuts through the box must move sideways to pass its nearest edge.

    Across a thin wall the depth is the same everywhere, so its gradient leads nowhere. If the
    detour is longer than the `depth` at `along`, it takes their place, with its own normal.
    """
    for across in range(len(probe["start"])):
        middle = (box["least"][across] + box["most"][across]) / 2
        share = (middle - probe["start"][across]) / probe["travel"][across]
        if 0 <= share <= 1:
            face, height, _ = _highest_face(box, probe, share, across)
            # Slightly overstated, so that it wins a tie with the depth, as in a square's middle.
            if depth < -1.001 * height < np.inf:
                depth, along = -1.001 * height, share
                _blend_faces(probe["normal"], face, face, 1.0)
    return depth, along


@inner
def _highest_face(
    box: Record, probe: Record, along: float, skipped: int
) -> tuple[int, float, float]:
    """The face that the point at `along` is furthest beyond: its number, how far, and the rate.

    Face 2 k is the low one on axis k, and 2 k + 1 the high one.
    """
    low, high, start, travel = box["least"], box["most"], probe["start"], probe["travel"]
    face, height, rate = 0, -np.inf, 0.0
    for axis in range(len(start)):
        below = (low[axis] - start[axis]) - along * travel[axis]
        above = (start[axis] - high[axis]) + along * travel[axis]
        if axis != skipped and max(below, above) > height:
            face, height = 2 * axis + (above >= below), max(below, above)
            rate = travel[axis] if above >= below else -travel[axis]
    return face, height, rate


@inner
def _deepest(box: Record, probe: Record) -> tuple[float, float]:
    """Where the highest face is lowest along the probe. That is the distance, if inside."""
    falling, first, fall = _highest_face(box, probe, 0.0, -1)
    rising, last, rise = _highest_face(box, probe, 1.0, -1)
    height, along, weight = first, 0.0, 1.0
    if fall < 0 and rise <= 0:
        height, along, weight = last, 1.0, 0.0
    elif fall < 0:
        # The lowest point is where a falling face meets a rising one. Any that is higher there
        # takes the place of one of the two.
        last -= rise
        for _ in range(2 * len(probe["start"])):
            along = min(max((first - last) / (rise - fall), 0.0), 1.0)
            face, height, rate = _highest_face(box, probe, along, -1)
            if face == falling or face == rising:  # noqa: SIM109
                break
            if rate < 0:
                falling, first, fall = face, height - along * rate, rate
            else:
                rising, last, rise = face, height - along * rate, rate
        # Moving the probe along itself changes nothing, which weighs the two.
        weight = rise / (rise - fall)
    _blend_faces(probe["normal"], falling, rising, weight)
    return height, along


@inline
def _blend_faces(normal: Floats, first: int, second: int, weight: float) -> None:
    clear(normal)
    normal[first >> 1] += weight if first & 1 else -weight
    normal[second >> 1] += 1 - weight if second & 1 else weight - 1


@inline
def _nearest(box: Record, probe: Record) -> float:
    """Where a probe comes nearest, or some place where it is inside.

    The slope of the squared distance rises, and is linear between the places where the probe
    passes a face's plane. Its zero lies between two of those.
    """
    before, after = 0.0, 1.0
    first, last = _beyond(box, probe, 0.0)[1], _beyond(box, probe, 1.0)[1]
    if first >= 0 or last <= 0:
        return 0.0 if first >= 0 else 1.0
    for face in range(2 * len(probe["start"])):
        plane = box["most"][face >> 1] if face & 1 else box["least"][face >> 1]
        share = (plane - probe["start"][face >> 1]) / probe["travel"][face >> 1]
        if before < share < after:
            slope = _beyond(box, probe, share)[1]
            if slope < 0:
                before, first = share, slope
            else:
                after, last = share, slope
    return before + (after - before) * first / (first - last)


@inline
def _beyond(box: Record, probe: Record, along: float) -> tuple[float, float]:
    """The squared distance at `along`, and half its slope. The normal becomes the way out."""
    low, high, start, travel = box["least"], box["most"], probe["start"], probe["travel"]
    normal, squared, slope = probe["normal"], 0.0, 0.0
    for axis in range(len(start)):
        place = start[axis] + along * travel[axis]
        normal[axis] = beyond = place - min(max(place, low[axis]), high[axis])
        squared, slope = squared + beyond * beyond, slope + beyond * travel[axis]
    return squared, slope
