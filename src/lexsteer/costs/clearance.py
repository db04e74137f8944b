"""Clearance from obstacles, along the whole path and not only at its waypoints."""

import torch
from torch import Tensor

from lexsteer.costs.region import RegionCost, least, nearest, tables_in
from lexsteer.costs.segments import segment_starts
from lexsteer.engine import checks
from lexsteer.engine.context import FromContext
from lexsteer.engine.cost import joint_guide


class Clearance(RegionCost):
    """The worst intrusion of a round robot into any obstacle, in workspace units. Its target is 0.

    It is negative for a path that stays clear: minus the gap. It looks between the waypoints, and
    between the robot and the first one. The robot's present position is not held against a path
    that leads away from it.

    Args:
        radius: The robot's radius, plus any safety margin.
        **shapes: The obstacles, as `RegionCost` describes them.
    """

    def __init__(self, *, radius: object = 0.0, **shapes: object) -> None:
        if not isinstance(radius, FromContext):
            radius = checks.non_negative(radius, f"{type(self).__name__}'s radius")
        super().__init__(shapes, radius=radius)

    def cost_and_guide(
        self,
        path: Tensor,
        /,
        target: Tensor,
        radius: Tensor,
        lead_in: Tensor | None = None,
        **arguments: Tensor,
    ) -> tuple[Tensor, Tensor]:
        starts, ends = segment_starts(path, lead_in), path
        if lead_in is not None:
            # Two more segments that are points: the robot's position, and the first waypoint.
            points = torch.cat([lead_in, path[..., :1, :]], dim=-2)
            starts, ends = torch.cat([points, starts], dim=-2), torch.cat([points, ends], dim=-2)
        starts, ends = starts[..., None, :], ends[..., None, :]

        def beyond_the_start(distances: Tensor) -> Tensor:
            if lead_in is None:
                return distances
            here, first, lead, rest = distances.split([1, 1, 1, path.shape[-2] - 1], dim=-2)
            return torch.cat([torch.where(lead >= here, first, lead), rest], dim=-2)

        gaps, detours = [], []
        for kind, rows, counts in tables_in(arguments, path):
            gaps.append(nearest(beyond_the_start(kind.to_segments(starts, ends, rows)), counts))
            if kind.detours is not None:
                detours.append(nearest(beyond_the_start(-kind.detours(starts, ends, rows)), counts))
        gap = least(gaps, path)
        return radius - gap.amin(-1), joint_guide(radius - least([gap, *detours], path), target)
