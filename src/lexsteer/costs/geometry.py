"""Exact signed distances to simple shapes, from points and along straight segments.

Points, `starts` and `ends` are `(..., 1, D)`; results are `(..., K)` for K shapes, and negative
inside. A minimum over a segment has the gradient of the point where it is attained, so that point
is found without gradients.
"""

import torch
from torch import Tensor

from lexsteer.engine.arrays import finite_or_zero

_DEAD_CENTRE = 1e-4  # of a sphere's radius


def to_spheres(points: Tensor, spheres: Tensor) -> Tensor:
    """The signed distance to `spheres` `(K, D + 1)`: centre, then radius."""
    return _from_centre(points - spheres[:, :-1], spheres[:, -1])


def along_spheres(starts: Tensor, ends: Tensor, spheres: Tensor) -> Tensor:
    """The least of `to_spheres` along each segment."""
    return _from_centre(_nearest_offset(starts, ends, spheres[:, :-1]), spheres[:, -1])


def to_cloud(points: Tensor, cloud: Tensor) -> Tensor:
    """The distance to the points of `cloud` `(K, D)`."""
    return _from_centre(points - cloud, cloud.new_zeros(()))


def along_cloud(starts: Tensor, ends: Tensor, cloud: Tensor) -> Tensor:
    """The least of `to_cloud` along each segment."""
    return _from_centre(_nearest_offset(starts, ends, cloud), cloud.new_zeros(()))


def to_half_spaces(points: Tensor, planes: Tensor) -> Tensor:
    """The signed distance to `planes` `(K, 2 D)`: a point on each, then its outward normal."""
    anchors, normals = planes.chunk(2, dim=-1)
    distances: Tensor = ((points - anchors) * normals).sum(-1) / normals.norm(dim=-1)
    return distances


def along_half_spaces(starts: Tensor, ends: Tensor, planes: Tensor) -> Tensor:
    """The least of `to_half_spaces` along each segment."""
    return torch.minimum(to_half_spaces(starts, planes), to_half_spaces(ends, planes))


def to_boxes(points: Tensor, boxes: Tensor) -> Tensor:
    """The signed distance to axis-aligned `boxes` `(K, 2 D)`: low, then high corner."""
    low, high = boxes.chunk(2, dim=-1)
    beyond = _unsigned(points - (low + high) / 2) - (high - low).abs() / 2
    distances: Tensor = beyond.relu().norm(dim=-1) + beyond.amax(-1).clamp_max(0)
    return distances


def along_boxes(starts: Tensor, ends: Tensor, boxes: Tensor) -> Tensor:
    """The least of `to_boxes` along each segment."""
    offsets, travel, half = _in_box_frame(starts, ends, boxes)
    inside = _least_face_distance(offsets, travel, half)
    with torch.no_grad():
        along = _nearest_from_outside(offsets, travel, half)
    outside = ((offsets + along * travel).abs() - half).relu().norm(dim=-1)
    return torch.where((inside > 0) & (outside > 0), outside, inside)


def box_detours(starts: Tensor, ends: Tensor, boxes: Tensor) -> Tensor:
    """How far a segment that cuts through a box must move sideways to pass its nearest edge.

    Across a thin wall the depth is the same everywhere, so its gradient leads nowhere. This is
    -inf for segments that cut none of the planes which halve the box.
    """
    offsets, travel, half = _in_box_frame(starts, ends, boxes)
    with torch.no_grad():
        along = -offsets / travel  # (..., K, planes)
        cuts = (along >= 0) & (along <= 1)
        along = torch.where(cuts, along, 0.0)
    crossings = offsets[..., None, :] + along[..., None] * travel[..., None, :]
    to_edges = half[:, None] - _unsigned(crossings)
    own_axis = torch.eye(half.shape[-1], dtype=torch.bool, device=half.device)
    to_edge = torch.where(own_axis, torch.inf, to_edges).amin(-1)
    return torch.where(cuts & (to_edge > 0) & to_edge.isfinite(), to_edge, -torch.inf).amax(-1)


def _unsigned(offsets: Tensor) -> Tensor:
    """Like `abs`, but with a slope at zero: the very middle must have a way out too."""
    return torch.where(offsets < 0, -offsets, offsets)


def _nearest_offset(starts: Tensor, ends: Tensor, centres: Tensor) -> Tensor:
    """`(..., K, D)`: from each centre to the point of each segment that is nearest to it."""
    offsets, travel = starts - centres, ends - starts
    with torch.no_grad():
        along = -(offsets * travel).sum(-1, keepdim=True) / travel.square().sum(-1, keepdim=True)
        along = finite_or_zero(along).clamp(0, 1)
    return offsets + along * travel


def _from_centre(offsets: Tensor, radii: Tensor) -> Tensor:
    distances = offsets.norm(dim=-1)
    # At the very centre every way out is as good, and the gradient is zero. Lend it one that is
    # along no axis, so that it is not along the path.
    skew = torch.arange(2, 2 + offsets.shape[-1], dtype=offsets.dtype, device=offsets.device).sqrt()
    sideways = (offsets * (skew / skew.norm())).sum(-1)
    lent = distances.detach() + (sideways - sideways.detach())
    return torch.where(distances > _DEAD_CENTRE * radii, distances, lent) - radii


def _in_box_frame(starts: Tensor, ends: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = boxes.chunk(2, dim=-1)
    return starts - (low + high) / 2, ends - starts, (high - low).abs() / 2


def _least_face_distance(offsets: Tensor, travel: Tensor, half: Tensor) -> Tensor:
    """The least over the segment of the greatest distance past any face: the signed distance inside.

    Along the segment, each axis has one face distance that rises and one that falls. The lowest
    point of their upper envelope is the highest of: each riser at the start, each faller at the
    end, and each meeting of a riser with a faller.
    """
    forward = torch.where(travel < 0, -offsets, offsets)
    speed = travel.abs()
    rising, falling = forward - half, -forward - half
    at_ends = torch.maximum(rising, falling - speed).amax(-1)
    closing = speed[..., :, None] + speed[..., None, :]
    meets = closing > 0
    height = (
        rising[..., :, None] * speed[..., None, :] + falling[..., None, :] * speed[..., :, None]
    )
    height = torch.where(meets, height / torch.where(meets, closing, 1.0), -torch.inf)
    return torch.maximum(at_ends, height.amax((-2, -1)))


def _nearest_from_outside(offsets: Tensor, travel: Tensor, half: Tensor) -> Tensor:
    """The share `(..., K, 1)` of the segment at which it comes nearest to each box.

    The squared distance's slope rises, and is linear between the places where the segment passes
    a face's plane. So its zero lies between two of those places, by interpolation.
    """
    passes = finite_or_zero(torch.cat([(half - offsets) / travel, (-half - offsets) / travel], -1))
    first = passes[..., :1]
    places = torch.cat([torch.zeros_like(first), torch.ones_like(first), passes.clamp(0, 1)], -1)
    points = offsets[..., None, :] + places[..., None] * travel[..., None, :]
    beyond = points - points.clamp(-half[:, None], half[:, None])
    slopes = (beyond * travel[..., None, :]).sum(-1)
    before = torch.where(slopes <= 0, places, 0.0).amax(-1, keepdim=True)
    after = torch.where(slopes > 0, places, 1.0).amin(-1, keepdim=True)
    slope_before = torch.where(slopes <= 0, slopes, -torch.inf).amax(-1, keepdim=True)
    slope_after = torch.where(slopes > 0, slopes, torch.inf).amin(-1, keepdim=True)
    return torch.lerp(before, after, finite_or_zero(slope_before / (slope_before - slope_after)))
