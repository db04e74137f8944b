"""Where a segment comes nearest to a point, an edge or a triangle.

Each function gives the share of the segment's `travel` at which it is nearest, and the way from
the piece to that place.
"""

from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.triples import (
    ZERO,
    Triple,
    between,
    cross,
    dot,
    minus,
    nearest_to_zero,
    times,
)


@inline
def from_point(start: Triple, travel: Triple, point: Triple) -> tuple[float, Triple]:
    """See the module."""
    return nearest_to_zero(minus(start, point), travel)


@inline
def from_edge(start: Triple, travel: Triple, first: Triple, last: Triple) -> tuple[float, Triple]:
    """See the module."""
    offset, edge = minus(start, first), minus(last, first)
    if travel == ZERO:
        return 0.0, nearest_to_zero(offset, times(edge, -1.0))[1]
    across = cross(travel, edge)
    area = dot(across, across)
    # The two lines' nearest place is brought onto the segment, then the edge, then the segment.
    share = min(max(dot(cross(edge, offset), across) / area, 0.0), 1.0) if area > 0 else 0.0
    on_edge = nearest_to_zero(times(between(offset, travel, share), -1.0), edge)[0]
    return nearest_to_zero(between(offset, edge, -on_edge), travel)


@inner
def from_triangle(
    start: Triple, travel: Triple, a: Triple, b: Triple, c: Triple, enough: float
) -> tuple[float, Triple]:
    """See the module. If the squared distance is over `enough`, the way may be to the plane."""
    normal, along, away = cross(minus(b, a), minus(c, a)), 0.0, ZERO
    area, least = dot(normal, normal), 1e300
    if area > 0:
        # The plane is nearest at one end, or where it is crossed. That may be over the triangle.
        height, rise = dot(minus(start, a), normal), dot(travel, normal)
        along = min(max(-height / rise, 0.0), 1.0) if rise != 0 else 0.0
        place = between(start, travel, along)
        height += along * rise
        if height * height > 1.000001 * enough * area or (
            _is_left(a, b, place, normal)
            and _is_left(b, c, place, normal)
            and _is_left(c, a, place, normal)
        ):
            return along, times(normal, height / area)
    for _ in range(3):
        share, way = from_edge(start, travel, a, b)
        if dot(way, way) < least:
            least, along, away = dot(way, way), share, way
        a, b, c = b, c, a
    return along, away


@inline
def _is_left(first: Triple, last: Triple, place: Triple, normal: Triple) -> bool:
    return dot(cross(minus(last, first), minus(place, first)), normal) >= 0
