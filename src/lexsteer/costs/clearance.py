"""Clearance from obstacles, along the whole path and not only at its waypoints."""

import torch
from torch import Tensor

from lexsteer.costs.contact import Stretches, nearest_distances
from lexsteer.costs.region import RegionCost
from lexsteer.costs.segments import with_lead_in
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
        # The first waypoint is a stretch of its own: it counts even where the way to it does not.
        points = with_lead_in(torch.cat([path[..., :1, :], path], dim=-2), lead_in)
        stretches = Stretches.of(points, leaves_robot=lead_in is not None)
        contacts = self.contacts(stretches, arguments)
        gaps = nearest_distances(contacts, points)
        detours = self.contacts(stretches, arguments, detours=True)
        to_go = nearest_distances(contacts + detours, points) if detours else gaps
        return radius - gaps.amin(-1), joint_guide(radius - to_go, target)
