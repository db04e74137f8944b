"""How far a path runs on a region."""

import torch
from torch import Tensor

from lexsteer.costs.contact import Stretches, nearest_distances
from lexsteer.costs.region import RegionCost
from lexsteer.costs.segments import with_lead_in


class DistanceOn(RegionCost):
    """The distance driven on a region, in workspace units. Its target is 0.

    It is above zero for any path that touches the region, also between waypoints. Within the
    stretch that crosses an edge, the crossing is interpolated. Deep inside a region the distance
    has no sideways gradient, so the path's depth guides instead.

    Args:
        map: The region, with `samples` and `**shapes`, as `RegionCost` describes it.
    """

    def __init__(
        self, map: object = None, *, samples: int = 4, capacity: int | None = None, **shapes: object
    ) -> None:
        super().__init__(map, samples, capacity, shapes)

    def cost_and_guide(
        self, path: Tensor, /, target: Tensor, lead_in: Tensor | None = None, **arguments: Tensor
    ) -> tuple[Tensor, Tensor]:
        points = with_lead_in(path, path[..., :1, :] if lead_in is None else lead_in)
        clock = self.clock(points, arguments)
        stretches = Stretches.of(points, clock=clock)
        gaps = nearest_distances(self.contacts(stretches, arguments), points)
        depths = (-gaps).relu()
        # Along a stretch, the signed distance falls evenly to its least, then rises to the end.
        at_points = self.distance_to(points, arguments, clock)
        at_ends = torch.stack([at_points[..., :-1], at_points[..., 1:]])
        outside = at_ends.relu().sum(0)
        inside = (depths - (-at_ends).relu()).relu().sum(0)
        share = torch.where(
            outside > 0, inside / torch.where(outside > 0, inside + outside, 1.0), depths > 0
        )
        driven = (points.diff(dim=-2).norm(dim=-1) * share).sum(-1)
        guide = torch.where(
            driven > target, target + depths.norm(dim=-1), driven.detach() - gaps.amin(-1).relu()
        )
        return driven, guide
