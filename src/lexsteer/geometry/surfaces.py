"""Signed distances to a tree of pieces: a cloud, or a polygon or a mesh, which has an inside."""

import math
from abc import abstractmethod

import numpy as np

from lexsteer.core.arrays import Floats, Record, Records
from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.shape import CLOUD, POLYGON, Shape, clear
from lexsteer.geometry.trees import Forest, nearest_piece
from lexsteer.geometry.triples import ZERO, Triple, between, dot, minus, times, triple

# Nearer than this, a probe is taken to cross the surface. It then counts as that far beyond it.
_TOUCHING = 1e-9
# How closely the furthest place beyond the surface is found: from a share of the probe for a place
# on the surface, up to a length for one that is far beyond it.
_FINEST, _COARSEST = 1e-5, 5e-4
# How many leaves a search opens before it hurries. Within a round shape, all are about as near.
_ROUGH, _BEYOND, _EXACT = np.int64(1), np.int64(48), np.int64(1 << 30)


class Surface(Shape):
    """A shape that kernels know by the pieces of its boundary."""

    @abstractmethod
    def tree(self, row: Floats) -> Forest:
        """One shape's pieces, along its own axes."""


@inner
def surface_distance(
    shape: Record, cubes: Records, corners: Floats, probe: Record, is_rough: bool
) -> float:
    """As a shape's `distance`. If it `is_rough`, it may be less than that."""
    place = _own(shape, minus(triple(probe["start"]), triple(shape["place"])))
    return _signed(shape, cubes, corners, place, _ROUGH if is_rough else _EXACT, probe)[0]


@inner
def surface_contact(
    shape: Record, cubes: Records, corners: Floats, probe: Record, sense: float, enough: float
) -> tuple[float, float]:
    """As a shape's `contact`, for the distance times `sense`. Above `enough` it may be less."""
    start = _own(shape, minus(triple(probe["start"]), triple(shape["place"])))
    travel, normal = _own(shape, triple(probe["travel"])), probe["normal"]
    root, size, limit = shape["root"], shape["code"] - CLOUD + 1, max(enough, 0.0) + 2 * _TOUCHING
    is_beyond = _is_inside(shape, cubes, corners, start, 0.0, probe) == (sense > 0)
    least, along, slope = 0.0, 0.0, (0.47, 0.58, 0.67)  # A point's very centre needs a way out too.
    if not is_beyond:
        guess, stack = _guess(shape, probe), probe["stack"]
        found = nearest_piece(
            cubes, corners, root, size, start, travel, limit, _EXACT, guess, stack
        )
        least, along = found[0], found[1]
        slope = times(found[2], sense / least) if least > _TOUCHING else slope
    if is_beyond or (least <= _TOUCHING and shape["code"] != CLOUD):
        least, along, slope = _furthest_beyond(
            shape, cubes, corners, start, travel, sense, enough, probe
        )
        least = min(least, -_TOUCHING)
    clear(normal)
    normal[0], normal[1], normal[2] = slope
    return least, along


@inner
def _furthest_beyond(
    shape: Record,
    cubes: Records,
    corners: Floats,
    start: Triple,
    travel: Triple,
    sense: float,
    enough: float,
    probe: Record,
) -> tuple[float, float, Triple]:
    """The least of the signed distance times `sense`, where that is, and its gradient there.

    Parts of the way are halved until none can hold a place that is clearly lower, and matters.
    """
    length, patience = math.sqrt(dot(travel, travel)), _BEYOND if sense > 0 else _EXACT
    here, slope, piece = _signed(shape, cubes, corners, start, patience, probe)
    least, along, steepest, begin, size = sense * here, 0.0, slope, 0.0, 1.0
    while begin < 1 and length > 0:
        end = min(begin + size, 1.0)
        there, ahead, other = _signed(
            shape, cubes, corners, between(start, travel, end), patience, probe
        )
        if sense * there < least:
            least, along, steepest = sense * there, end, ahead
        bound = (sense * (here + there) - (end - begin) * length) / 2
        if other == piece:  # The distance to one piece is convex, so it is greatest at an end.
            bound = max(bound, -max(abs(here), abs(there)))
        if bound < min(least - max(_FINEST * length, min(-least / 8, _COARSEST)), enough):
            size /= 2
            continue
        fall, rise = sense * dot(slope, travel), sense * dot(ahead, travel)
        if begin <= along <= end and fall < 0 < rise:  # On a ridge, both sides blend.
            steepest = between(slope, minus(ahead, slope), fall / (fall - rise))
        begin, size, here, slope, piece = end, 2 * size, there, ahead, other
    return least, along, steepest


@inline
def _own(shape: Record, vector: Triple) -> Triple:
    return vector[0], vector[1], 0.0 if shape["code"] == POLYGON else vector[2]


@inner
def _signed(
    shape: Record, cubes: Records, corners: Floats, place: Triple, patience: np.int64, probe: Record
) -> tuple[float, Triple, int]:
    """The signed distance at `place`, its gradient, and the nearest piece.

    In a hurry, it may be too low if the `patience` is `_ROUGH`, and otherwise too far from zero.
    """
    root, size, guess = shape["root"], shape["code"] - CLOUD + 1, _guess(shape, probe)
    distance, _, away, piece, bound = nearest_piece(
        cubes, corners, root, size, place, ZERO, np.inf, patience, guess, probe["stack"]
    )
    is_inside, last = _is_inside(shape, cubes, corners, place, bound, probe), probe["last"]
    last[0], last[1], last[2] = place
    probe["last_root"], probe["last_piece"] = root + 1, piece
    probe["last_distance"] = -bound if is_inside else bound
    if is_inside:
        distance = bound = -distance
    slope = times(away, 1 / distance if distance else 0.0)
    return bound if patience == _ROUGH else distance, slope, piece


@inline
def _guess(shape: Record, probe: Record) -> int:
    piece: int = probe["last_piece"] if probe["last_root"] == shape["root"] + 1 else -1
    return piece


@inner
def _is_inside(
    shape: Record, cubes: Records, corners: Floats, place: Triple, free: float, probe: Record
) -> bool:
    """Whether the boundary winds round `place`, as seen both ways along each axis.

    So a solid with cracks or with overlapping parts has an inside, and an open bin has none. No
    piece is nearer than `free`.
    """
    size, stack = shape["code"] - CLOUD + 1, probe["stack"]
    way = minus(place, triple(probe["last"]))
    if (
        _guess(shape, probe) >= 0
        and dot(way, way) < 0.99 * (free + abs(probe["last_distance"])) ** 2
    ):
        return bool(probe["last_distance"] < 0)  # No piece lies between the two places.
    for ray in range(size if size > 1 else 0):
        u = 1 - ray if size == 2 else (ray + 1) % 3
        v = 2 if size == 2 else (ray + 2) % 3
        # Slightly off, a ray does not run along the edges of a mesh with round coordinates.
        across, up = place[u] + 1.1e-10, place[v] + (0.0 if size == 2 else 1.7e-10)
        ahead = behind = 0
        stack[0], depth = shape["root"], 1
        while depth:
            depth -= 1
            cube = cubes[stack[depth]]
            low, high, first = cube["low"], cube["high"], cube["first"]
            if not (low[u] <= across <= high[u] and low[v] <= up <= high[v]):
                continue
            if not cube["count"]:
                stack[depth], stack[depth + 1], depth = first, first + 1, depth + 2
            for corner in range(first, first + cube["count"], size):
                winding, hit = _crossing(corners[corner : corner + size], ray, u, v, across, up)
                ahead += winding * (hit > place[ray])
                behind += winding * (hit <= place[ray])
        if not (ahead and behind):
            return False
    return bool(size > 1)


@inline
def _crossing(
    piece: Floats, ray: int, u: int, v: int, across: float, up: float
) -> tuple[int, float]:
    """Which way a piece faces the line along the axis `ray`, or 0 if it is missed; and where."""
    a, b = piece[0, u] - across, piece[1, u] - across
    if len(piece) == 2:
        return int(a > 0) - int(b > 0), (b * piece[0, ray] - a * piece[1, ray]) / (b - a)
    c, p, q, r = piece[2, u] - across, piece[0, v] - up, piece[1, v] - up, piece[2, v] - up
    first, second, third = b * r - c * q, c * p - a * r, a * q - b * p
    hit = first * piece[0, ray] + second * piece[1, ray] + third * piece[2, ray]
    winding = int(min(first, second, third) > 0) - int(max(first, second, third) < 0)
    return winding, hit / (first + second + third)
