"""Cylinders and capsules. From an obstacle's `place`, its unit `axis` runs for its `length`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats, Record, Records
from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.balls import Spheres
from lexsteer.geometry.rotations import matrices_of
from lexsteer.geometry.shape import (
    CAPSULE,
    CYLINDER,
    TURN,
    UPRIGHT,
    Shape,
    quaternion_fault,
    read_keys,
)

_ON_THE_AXIS = 1e-9  # of the radius
_SETTLED = 1e-11
_MOST_TRIALS = 40


class Cylinders(Shape):
    """Rows are a centre, a radius, a height, and a quaternion that turns z onto the axis."""

    name, singular, code, vectors = "cylinders", "cylinder", CYLINDER, 1
    keys = ("center", "radius", "height", "quat_xyzw")

    def widths(self, dimensions: int) -> tuple[int, ...]:
        return (9,) if dimensions == 3 else ()

    def row_of(self, shape: Mapping[str, Any], place: str, dimensions: int | None) -> Floats:
        sizes = dict(zip(self.keys, (3, 1, 1, 4), strict=True))
        return read_keys(shape, sizes, place, None, {"quat_xyzw": UPRIGHT})

    def fault(self, rows: Floats, dimensions: int | None) -> str | None:
        if rows.shape[1] != 9 or (rows[:, 3:5] < 0).any():
            return "rows are a centre, a radius and a height of zero or more, then a quaternion"
        return quaternion_fault(rows[:, 5:])

    def write(self, rows: Floats, dimensions: int, obstacles: Records) -> None:
        centres, radii, halves = rows[..., :3], rows[..., 3:4], rows[..., 4:5] / 2
        obstacles["axis"] = axes = matrices_of(rows[..., 5:])[..., 2]
        reach = halves * np.abs(axes) + radii * np.sqrt((1 - axes**2).clip(min=0))
        obstacles["low"], obstacles["high"] = centres - reach, centres + reach
        obstacles["place"] = centres - halves * axes
        obstacles["radius"], obstacles["length"] = rows[..., 3], rows[..., 4]
        obstacles["half_thickness"] = np.minimum(radii, halves)[..., 0]

    def outlines(self, row: Floats, dimensions: int) -> list[Floats]:
        bottom, top = self.rims(row, TURN)
        sides = [
            np.array([bottom[k], top[k], top[k + 24], bottom[k + 24], bottom[k]]) for k in (0, 12)
        ]
        return [bottom, top, *sides]

    def rims(self, row: Floats, angles: Floats) -> Floats:
        """`(2, K, 3)`: places on the edges of both ends, at K `angles`."""
        x, y, z = matrices_of(row[5:]).T
        circle = row[:3] + row[3] * (np.outer(np.cos(angles), x) + np.outer(np.sin(angles), y))
        return np.array([circle - row[4] / 2 * z, circle + row[4] / 2 * z])


class Capsules(Shape):
    """Rows are the centres of the two round ends, then a radius."""

    name, singular, code, vectors = "capsules", "capsule", CAPSULE, 2
    keys = ("start", "end", "radius")

    def fault(self, rows: Floats, dimensions: int | None) -> str | None:
        if (rows[:, -1] < 0).any():
            return "a capsule's radius is negative. Rows are the start, the end, then the radius"
        return None

    def write(self, rows: Floats, dimensions: int, obstacles: Records) -> None:
        starts, ends, radii = np.split(rows, [dimensions, 2 * dimensions], axis=-1)
        lengths = np.linalg.norm(ends - starts, axis=-1, keepdims=True)
        obstacles["place"][..., :dimensions] = starts
        obstacles["axis"][..., :dimensions] = (ends - starts) / np.where(lengths > 0, lengths, 1)
        obstacles["low"][..., :dimensions] = np.minimum(starts, ends) - radii
        obstacles["high"][..., :dimensions] = np.maximum(starts, ends) + radii
        obstacles["radius"] = obstacles["half_thickness"] = radii[..., 0]
        obstacles["length"] = lengths[..., 0]

    def outlines(self, row: Floats, dimensions: int) -> list[Floats]:
        start, end = row[:-1].reshape(2, -1)
        across = row[-1] * np.linalg.svd((end - start)[None])[2][1:]
        sides = [np.array([start + a, end + a, end - a, start - a, start + a]) for a in across]
        balls = (Spheres().outlines(np.append(at, row[-1]), dimensions) for at in (start, end))
        return [*sides, *(line for ball in balls for line in ball)]


@inner
def rod_distance(rod: Record, probe: Record, share: float) -> float:
    """The signed distance after `share` of the probe. The normal becomes its gradient."""
    place, axis, normal = rod["place"], rod["axis"], probe["normal"]
    height = squared = 0.0
    for k in range(len(axis)):
        normal[k] = (probe["start"][k] - place[k]) + (share * probe["travel"][k] if share else 0.0)
        height += normal[k] * axis[k]
    beyond = max(-height, height - rod["length"])
    if rod["code"] == CAPSULE:
        height, beyond = min(max(height, 0.0), rod["length"]), -np.inf
    for k in range(len(axis)):
        normal[k] -= height * axis[k]
        squared += normal[k] ** 2
    length = math.sqrt(squared)
    aside = length - rod["radius"]
    if length <= _ON_THE_AXIS * rod["radius"]:
        length = _any_way_across(axis, normal)
    distance = max(aside, beyond)
    outwards, lengthwise = (1.0, 0.0) if aside >= beyond else (0.0, 1.0)
    if aside > 0 and beyond > 0:  # The rim is nearest.
        distance = math.sqrt(aside * aside + beyond * beyond)
        outwards, lengthwise = aside / distance, beyond / distance
    lengthwise = lengthwise if 2 * height > rod["length"] else -lengthwise
    for k in range(len(axis)):
        normal[k] = outwards / length * normal[k] + lengthwise * axis[k]
    return float(distance)


@inner
def rod_contact(rod: Record, probe: Record, enough: float) -> tuple[float, float]:
    """The distance is convex along the probe, so it is never below where two tangents meet."""
    before, after, normal, spare = 0.0, 1.0, probe["normal"], probe["spare"]
    first, fall = rod_distance(rod, probe, before), _slope(probe)
    if fall >= 0:
        return first, before
    last, rise = rod_distance(rod, probe, after), _slope(probe)
    if rise <= 0:
        return last, after
    least = along = 0.0
    for _ in range(_MOST_TRIALS):
        along = before + (last - first - rise * (after - before)) / (fall - rise)
        least = first + fall * (along - before)
        if least > enough:
            return least, along
        value, slope = rod_distance(rod, probe, along), _slope(probe)
        if value - least < _SETTLED:
            break
        if slope < 0:
            before, first, fall = along, value, slope
        else:
            after, last, rise = along, value, slope
    # Moving the probe along itself changes nothing, which weighs the gradients on the two sides.
    rod_distance(rod, probe, before)
    for k in range(len(normal)):
        spare[k] = normal[k]
    rod_distance(rod, probe, after)
    for k in range(len(normal)):
        normal[k] += rise / (rise - fall) * (spare[k] - normal[k])
    return least, along


@inline
def _slope(probe: Record) -> float:
    slope = 0.0
    for k in range(len(probe["travel"])):
        slope += probe["normal"][k] * probe["travel"][k]
    return slope


@inline
def _any_way_across(axis: Floats, normal: Floats) -> float:
    """The very middle needs a way out too. Returns the length of the one that it writes."""
    along = squared = 0.0
    for k in range(len(axis)):
        along += math.sqrt(2 + k) * axis[k]
    for k in range(len(axis)):
        normal[k] = math.sqrt(2 + k) - along * axis[k]
        squared += normal[k] ** 2
    return max(math.sqrt(squared), 1e-9)
