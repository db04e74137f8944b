"""Trees of boxes over many points, edges or triangles, to find the nearest one quickly."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Record, Records
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inline, inner, kernel
from lexsteer.geometry.pieces import from_edge, from_point, from_triangle
from lexsteer.geometry.shape import record_type
from lexsteer.geometry.triples import ZERO, Triple, dot, triple

CUBE = record_type(3, "low high", "", "first count")
"""A box around some pieces. With a `count` of 0, `first` is the first of its two children.

Otherwise it is the first of that many corners, which make its pieces in turn.
"""

MAX_PIECES = 10_000_000
_NUMBER_BITS, _PLACE_BITS = 24, 13
_CORNERS_IN_A_LEAF = 12
_HASTE = 0.95


class Forest(NamedTuple):
    """The boxes and the corners of some trees."""

    cubes: Records  # (N,) of `CUBE`
    corners: Floats  # (K V, 3)

    @classmethod
    def of(cls, pieces: Floats) -> "Forest":
        """One tree, whose root comes first. `pieces` are `(K, V, 3)`, with V from 1 to 3."""
        if len(pieces) > MAX_PIECES:
            raise InputError(
                f"A shape has {len(pieces):,} points or faces, which is over the limit of "
                f"{MAX_PIECES:,}. Thin it out."
            )
        pieces = np.ascontiguousarray(pieces, np.float64)
        middles = pieces[:, 0] if pieces.shape[1] == 1 else pieces.mean(axis=1)
        keys, cubes = np.sort(_keys_of(middles)), np.empty(2 * len(pieces) + 1, CUBE)
        corners = np.empty((pieces.size // 3, 3))
        return cls(cubes[: _grow(pieces, keys, cubes, corners)], corners)

    @classmethod
    def joined(cls, trees: Sequence["Forest"]) -> tuple["Forest", Indices]:
        """All `trees` in one forest, and where each one's root is."""
        if len(trees) == 1:
            return trees[0], np.zeros(1, np.int64)
        sizes = np.array([(len(tree.cubes), len(tree.corners)) for tree in trees], np.int64)
        sizes = sizes.reshape(-1, 2)
        firsts = sizes.cumsum(axis=0) - sizes
        cubes = np.concatenate([np.empty(0, CUBE), *(tree.cubes for tree in trees)])
        cubes["first"] += np.where(cubes["count"], *firsts.repeat(sizes[:, 0], axis=0).T[::-1])
        corners = np.concatenate([np.empty((0, 3)), *(tree.corners for tree in trees)])
        return cls(cubes, corners), firsts[:, 0]


@kernel
def _keys_of(middles: Floats) -> Indices:
    """Where each piece's middle is on a curve that fills space, above the bits of its number."""
    keys, low, size = np.arange(len(middles)), np.full(3, np.inf), 1e-300
    for piece in range(len(middles)):
        for axis in range(3):
            low[axis] = min(low[axis], middles[piece, axis])
    for piece in range(len(middles)):
        for axis in range(3):
            size = max(size, middles[piece, axis] - low[axis])
    factor = ((1 << _PLACE_BITS) - 1) / size
    for piece in range(len(middles)):
        for axis in range(3):
            bits = int((middles[piece, axis] - low[axis]) * factor)
            # These spread the bits out, with two free ones after each.
            bits = (bits | bits << 16) & 0x0000FF0000FF
            bits = (bits | bits << 8) & 0x00F00F00F00F
            bits = (bits | bits << 4) & 0x0C30C30C30C3
            bits = (bits | bits << 2) & 0x249249249249
            keys[piece] |= bits << (_NUMBER_BITS + axis)
    return keys


@kernel
def _grow(pieces: Floats, keys: Indices, cubes: Records, corners: Floats) -> int:
    """Fill a tree from its pieces' sorted `keys`. Returns how many `cubes` it has."""
    size = pieces.shape[1]
    for piece in range(len(keys)):
        for corner in range(size):
            for axis in range(3):
                source = keys[piece] & ((1 << _NUMBER_BITS) - 1)
                corners[piece * size + corner, axis] = pieces[source, corner, axis]
    cubes[0]["first"], cubes[0]["count"], number, used = 0, len(corners), 0, 1
    while number < used:
        cube, number = cubes[number], number + 1
        if cube["count"] <= _CORNERS_IN_A_LEAF:
            continue
        # The pieces part where the highest bit of their keys that differs turns to one.
        first = below = cube["first"] // size
        above = end = first + cube["count"] // size
        while above - below > 1:
            middle = (below + above) // 2
            is_past = keys[middle] ^ keys[end - 1] < keys[middle] ^ keys[first]
            below, above = (below, middle) if is_past else (middle, above)
        cubes[used]["first"], cubes[used]["count"] = first * size, (above - first) * size
        cubes[used + 1]["first"], cubes[used + 1]["count"] = above * size, (end - above) * size
        cube["first"], cube["count"], used = used, 0, used + 2
    for number in range(used - 1, -1, -1):
        cube = cubes[number]
        for axis in range(3):
            low, high = np.inf, -np.inf
            for corner in range(cube["first"], cube["first"] + cube["count"]):
                low, high = min(low, corners[corner, axis]), max(high, corners[corner, axis])
            for child in range(0 if cube["count"] or not len(keys) else 2):
                below_it = cubes[cube["first"] + child]
                low, high = min(low, below_it["low"][axis]), max(high, below_it["high"][axis])
            cube["low"][axis], cube["high"][axis] = low, high
    return used


@inner
def nearest_piece(
    cubes: Records,
    corners: Floats,
    root: int,
    size: int,
    start: Triple,
    travel: Triple,
    limit: float,
    patience: np.int64,
    guess: int,
    stack: Indices,
) -> tuple[float, float, Triple, int, float]:
    """From a segment to a tree whose pieces have `size` corners, if that is less than `limit`.

    It gives the distance, where along the segment that is, the way there from the piece, the piece,
    and a bound below the distance. The two are the same, unless it opens over `patience` leaves.
    From then on it passes over boxes that are only a little nearer than the best piece so far.
    It looks first at the piece `guess`, if that is not -1.
    """
    least, along, away, nearest, depth = limit * limit, 0.0, ZERO, -1, 1
    passed, share = np.inf, 1.0
    stack[0], first, count = root, guess, size if guess >= 0 else 0
    while True:
        for corner in range(first, first + count, size):
            a = triple(corners[corner])
            if size == 1:
                own, way = from_point(start, travel, a)
            elif size == 2:
                own, way = from_edge(start, travel, a, triple(corners[corner + 1]))
            else:
                b, c = triple(corners[corner + 1]), triple(corners[corner + 2])
                own, way = from_triangle(start, travel, a, b, c, least)
            if dot(way, way) < least:
                least, along, away, nearest = dot(way, way), own, way, corner
        if not depth:
            return math.sqrt(least), along, away, nearest, math.sqrt(min(least, passed))
        depth, count, patience = depth - 1, 0, patience - (count > 0)
        number = stack[depth]
        bound = _least_squared(cubes[number], start, travel)
        while bound < share * least and not cubes[number]["count"]:
            number = cubes[number]["first"]
            bound, other = (
                _least_squared(cubes[number], start, travel),
                _least_squared(cubes[number + 1], start, travel),
            )
            number, stack[depth] = number + (other < bound), number + (other >= bound)
            bound, other = min(bound, other), max(bound, other)
            depth, passed = (
                (depth + 1, passed) if other < share * least else (depth, min(passed, other))
            )
        if bound < share * least:
            first, count = cubes[number]["first"], cubes[number]["count"]
            share *= _HASTE if patience <= 0 else 1.0
        else:
            passed = min(passed, bound)


@inline
def _least_squared(cube: Record, start: Triple, travel: Triple) -> float:
    """No more than the squared distance from a segment to a cube."""
    low, high, squared = triple(cube["low"]), triple(cube["high"]), 0.0
    for axis in range(3):
        first, last = start[axis] + min(travel[axis], 0.0), start[axis] + max(travel[axis], 0.0)
        squared += max(low[axis] - last, first - high[axis], 0.0) ** 2
    half = ((high[0] - low[0]) / 2, (high[1] - low[1]) / 2, (high[2] - low[2]) / 2)
    if dot(travel, travel) <= dot(half, half):
        return squared
    # The box around a long, slanting segment is mostly empty.
    way = from_point(start, travel, (low[0] + half[0], low[1] + half[1], low[2] + half[2]))[1]
    return max(squared, max(math.sqrt(dot(way, way)) - math.sqrt(dot(half, half)), 0.0) ** 2)
