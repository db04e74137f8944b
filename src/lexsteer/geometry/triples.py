"""Vectors in space as tuples, which kernels keep in registers."""

from typing import TypeAlias

from lexsteer.core.arrays import Floats
from lexsteer.core.kernels import inline

Triple: TypeAlias = tuple[float, float, float]
ZERO = (0.0, 0.0, 0.0)


@inline
def triple(vector: Floats) -> Triple:
    """The first three numbers of `vector`."""
    return vector[0], vector[1], vector[2]


@inline
def between(start: Triple, travel: Triple, share: float) -> Triple:
    """The place after `share` of `travel`."""
    return start[0] + share * travel[0], start[1] + share * travel[1], start[2] + share * travel[2]


@inline
def minus(left: Triple, right: Triple) -> Triple:
    """The difference of two vectors."""
    return left[0] - right[0], left[1] - right[1], left[2] - right[2]


@inline
def times(vector: Triple, factor: float) -> Triple:
    """A vector times a number."""
    return factor * vector[0], factor * vector[1], factor * vector[2]


@inline
def dot(left: Triple, right: Triple) -> float:
    """The dot product of two vectors."""
    return left[0] * right[0] + left[1] * right[1] + left[2] * right[2]


@inline
def cross(left: Triple, right: Triple) -> Triple:
    """The cross product of two vectors."""
    return (
        left[1] * right[2] - left[2] * right[1],
        left[2] * right[0] - left[0] * right[2],
        left[0] * right[1] - left[1] * right[0],
    )


@inline
def nearest_to_zero(start: Triple, travel: Triple) -> tuple[float, Triple]:
    """The share of `travel` that leads nearest to the origin, and the place there."""
    squared = dot(travel, travel)
    share = min(max(-dot(start, travel) / squared, 0.0), 1.0) if squared > 0 else 0.0
    return share, between(start, travel, share)
