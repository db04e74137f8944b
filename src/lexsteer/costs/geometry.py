"""Exact signed distances to simple shapes, negative inside, from points and along segments.

Coordinates come first, since sums over a short last axis are slow. Segments are `starts` and
`travel` `(D, 1, N, S)`, and a table of K shapes is `(W, K, 1, 1)`. Each kind of shape has:

- `*_distance`: the signed distance of points, which autograd can differentiate.
- `*_contact`: its least along each segment, and the share of the segment at which that is
  reached; both `(K, N, S)`.
- `*_normal`: that least distance's gradient `(D, N, S)` at `points` `(D, N, S)`, for each
  segment's own shape `(W, N, S)`.
"""

import torch
from torch import Tensor

from lexsteer.core.ops import finite_or_zero

_DEAD_CENTRE = 1e-4  # of a sphere's radius
_STILL = 1e-15  # stands in for no travel along an axis, so that nothing is 0 / 0


def cloud_distance(points: Tensor, cloud: Tensor) -> Tensor:
    """Rows are points."""
    return _length(points - cloud)


def cloud_contact(starts: Tensor, travel: Tensor, cloud: Tensor) -> tuple[Tensor, Tensor]:
    offsets = starts - cloud
    along = (-(offsets * travel).sum(0) / (travel.square().sum(0) + _STILL)).clamp(0, 1)
    return _length(offsets + along * travel), along


def cloud_normal(points: Tensor, travel: Tensor, along: Tensor, cloud: Tensor) -> Tensor:
    return _outwards(points - cloud, 2 * _STILL)


def sphere_distance(points: Tensor, spheres: Tensor) -> Tensor:
    """Rows are a centre, then a radius."""
    return _length(points - spheres[:-1]) - spheres[-1]


def sphere_contact(starts: Tensor, travel: Tensor, spheres: Tensor) -> tuple[Tensor, Tensor]:
    distances, along = cloud_contact(starts, travel, spheres[:-1])
    return distances - spheres[-1], along


def sphere_normal(points: Tensor, travel: Tensor, along: Tensor, spheres: Tensor) -> Tensor:
    return _outwards(points - spheres[:-1], _DEAD_CENTRE * spheres[-1] + 2 * _STILL)


def half_space_distance(points: Tensor, planes: Tensor) -> Tensor:
    """Rows are a point on the plane, then its outward normal."""
    anchors, normals = planes.chunk(2)
    return ((points - anchors) * normals).sum(0) / _length(normals)


def half_space_contact(starts: Tensor, travel: Tensor, planes: Tensor) -> tuple[Tensor, Tensor]:
    first, last = (half_space_distance(end, planes) for end in (starts, starts + travel))
    return torch.minimum(first, last), (last < first).to(first.dtype)


def half_space_normal(points: Tensor, travel: Tensor, along: Tensor, planes: Tensor) -> Tensor:
    return _outwards(planes.chunk(2)[1], 0.0)


def box_distance(points: Tensor, boxes: Tensor) -> Tensor:
    """Rows are the low, then the high corner of an axis-aligned box."""
    offsets, half = _from_box(points, boxes)
    beyond = offsets.abs() - half
    return _length(beyond.relu()) + beyond.amax(0).clamp_max(0)


def box_contact(starts: Tensor, travel: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    offsets, half = _from_box(starts, boxes)
    ahead, speed = offsets * _sign(travel), travel.abs() + _STILL
    # On each axis, the distance past one face rises along the segment and the other falls. The
    # deepest point is where the highest riser overtakes the last faller.
    rising, falling = ahead - half, -ahead - half
    meetings = (falling[None] - rising[:, None]) / (speed[None] + speed[:, None])
    deepest = meetings.amax(1).amin(0).clamp(0, 1)
    depth = ((ahead + deepest * speed).abs() - half).amax(0)

    # Outside, the squared distance has a slope that rises, and is linear between the places where
    # the segment passes a face's plane. Its zero lies between two of those.
    passes = torch.cat([-rising / speed, falling / speed]).clamp(0, 1)
    places = torch.cat([torch.zeros_like(passes[:1]), torch.ones_like(passes[:1]), passes])
    points = ahead + places[:, None] * speed
    slopes = ((points - points.maximum(-half).minimum(half)) * speed).sum(1)
    past = (slopes > 0).to(slopes.dtype)
    before, after = (places * (1 - past)).amax(0), (places + 1 - past).amin(0).clamp_max(1)
    low, high = (slopes - past / _STILL).amax(0), (slopes + (1 - past) / _STILL).amin(0)
    nearest = torch.lerp(before, after, (low / (low - high)).clamp(0, 1))
    gap = _length(((ahead + nearest * speed).abs() - half).relu())
    return torch.where(depth > 0, gap, depth), torch.where(depth > 0, nearest, deepest)


def box_normal(points: Tensor, travel: Tensor, along: Tensor, boxes: Tensor) -> Tensor:
    offsets, half = _from_box(points, boxes)
    beyond = (offsets.abs() - half).relu()
    # Inside, the deepest point is as deep behind a rising face as a falling one, unless it is an
    # end. Moving the segment along itself changes nothing, which weighs the two.
    sense, speed = _sign(travel), travel.abs() + _STILL
    riser, faller = _greatest(offsets * sense - half), _greatest(-offsets * sense - half)
    rise, fall = (riser * speed).sum(0), (faller * speed).sum(0)
    weight = torch.where((along > 0) & (along < 1), fall / (rise + fall), 1 - along)
    inside = sense * (weight * riser - (1 - weight) * faller)
    return torch.where(beyond.amax(0) > 0, offsets.sign() * beyond / _length(beyond), inside)


def box_detour_contact(starts: Tensor, travel: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Minus how far a segment that cuts through a box must move sideways to pass its nearest edge.

    Across a thin wall the depth is the same everywhere, so its gradient leads nowhere. This is
    infinite for segments that cut none of the planes which halve the box.
    """
    offsets, half = _from_box(starts, boxes)
    along = -offsets / travel  # for each plane
    other_axes = torch.eye(len(half), dtype=half.dtype, device=half.device) / _STILL
    beyond = (offsets + along[:, None] * travel).abs() - half - other_axes[..., None, None, None]
    beyond = beyond.amax(1)
    cuts = (along >= 0) & (along <= 1) & (beyond < 0) & (len(half) > 1)
    distances, plane = torch.where(cuts, beyond, torch.inf).min(0)
    # Slightly overstated, so that it wins a tie with the depth, as in the middle of a square.
    return 1.001 * distances, finite_or_zero(along.gather(0, plane[None])[0]).clamp(0, 1)


def box_detour_normal(points: Tensor, travel: Tensor, along: Tensor, boxes: Tensor) -> Tensor:
    offsets, half = _from_box(points, boxes)
    # The axis across the plane that is cut has no offset left. Of several such, it is the fastest.
    cut = _greatest(travel.abs() / (offsets.abs() + 1e-6 * half + _STILL))
    return _sign(offsets) * _greatest(offsets.abs() - half - cut / _STILL)


def _from_box(points: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    low, high = boxes.chunk(2)
    return points - (low + high) / 2, (high - low).abs() / 2


def _length(vectors: Tensor) -> Tensor:
    return (vectors * vectors).sum(0).clamp_min(_STILL**2).sqrt()  # No infinite slope at zero.


def _sign(values: Tensor) -> Tensor:
    """Never zero: the very middle must have a way out too."""
    return torch.ones_like(values).copysign(values)


def _greatest(values: Tensor) -> Tensor:
    """One for the axis with the greatest value, and zero for the others; ties share."""
    marks = (values >= values.amax(0)).to(values.dtype)
    return marks / marks.sum(0)


def _outwards(offsets: Tensor, dead_zone: Tensor | float) -> Tensor:
    """The direction of `offsets`. Where there is none, one along no axis, so not along the path."""
    skew = torch.arange(2, 2 + len(offsets), dtype=offsets.dtype, device=offsets.device).sqrt()
    offsets = torch.where(_length(offsets) > dead_zone, offsets, skew[:, None, None])
    return offsets / _length(offsets)
