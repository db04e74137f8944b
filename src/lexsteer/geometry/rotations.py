"""Rotations as quaternions `(x, y, z, w)`: tuples in kernels, and arrays outside them."""

import math
from typing import Any, TypeAlias

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.triples import Triple, between, cross, dot, times

Quaternion: TypeAlias = tuple[float, float, float, float]


def matrices_of(quaternions: Floats) -> Floats:
    """`(..., 3, 3)` for `quaternions` `(..., 4)` of any length. SciPy is slow to import."""
    unit = quaternions / np.linalg.norm(quaternions, axis=-1, keepdims=True)
    parts: Any = tuple(np.moveaxis(unit, -1, 0))
    return np.moveaxis(np.array(axes_of(parts)), (0, 1), (-1, -2))


@inline
def axes_of(turn: Quaternion) -> tuple[Triple, Triple, Triple]:
    """Where a unit quaternion takes x, y and z."""
    x, y, z, w = turn
    return (
        (1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)),
        (2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)),
        (2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)),
    )


@inner
def of_axes(x: Triple, y: Triple, z: Triple) -> Quaternion:
    """The inverse of `axes_of`. It starts from the largest part, which keeps its precision."""
    if x[0] + y[1] + z[2] > 0:
        return normalised((y[2] - z[1], z[0] - x[2], x[1] - y[0], 1 + x[0] + y[1] + z[2]))
    if x[0] >= y[1] and x[0] >= z[2]:
        return normalised((1 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2], y[2] - z[1]))
    if y[1] >= z[2]:
        return normalised((x[1] + y[0], 1 - x[0] + y[1] - z[2], y[2] + z[1], z[0] - x[2]))
    return normalised((z[0] + x[2], y[2] + z[1], 1 - x[0] - y[1] + z[2], x[1] - y[0]))


@inline
def normalised(turn: Quaternion) -> Quaternion:
    """The same rotation, with a length of 1. Zero gives NaN."""
    factor = 1 / np.sqrt(turn[0] ** 2 + turn[1] ** 2 + turn[2] ** 2 + turn[3] ** 2)
    return factor * turn[0], factor * turn[1], factor * turn[2], factor * turn[3]


@inner
def after(second: Quaternion, first: Quaternion) -> Quaternion:
    """The rotation that `first` and then `second` make, both about fixed axes."""
    left, right = second[:3], first[:3]
    x, y, z = between(between(cross(left, right), left, first[3]), right, second[3])
    return x, y, z, second[3] * first[3] - dot(left, right)


@inline
def inverse(turn: Quaternion) -> Quaternion:
    """The rotation that undoes a unit quaternion."""
    return -turn[0], -turn[1], -turn[2], turn[3]


@inner
def turned(turn: Quaternion, vector: Triple) -> Triple:
    """Where a unit quaternion takes `vector`."""
    twice = times(cross(turn[:3], vector), 2.0)
    return between(between(vector, twice, turn[3]), cross(turn[:3], twice), 1.0)


@inner
def about(vector: Triple) -> Quaternion:
    """The rotation about `vector` by its length, in radians."""
    angle = math.sqrt(dot(vector, vector))
    x, y, z = times(vector, math.sin(angle / 2) / angle if angle > 0 else 0.5)
    return x, y, z, math.cos(angle / 2)


@inner
def vector_of(turn: Quaternion) -> Triple:
    """The inverse of `about`, by the short way."""
    sine = math.sqrt(dot(turn[:3], turn[:3]))
    factor = 2 * math.atan2(sine, abs(turn[3])) / sine if sine > 0 else 2.0
    return times(turn[:3], -factor if turn[3] < 0 else factor)
