"""Staying out of a region, or in one: along the whole path, not only at its waypoints."""

import torch
from torch import Tensor

from lexsteer.costs.contact import Stretches, nearest_distances
from lexsteer.costs.region import RegionCost
from lexsteer.costs.segments import subdivided, with_lead_in
from lexsteer.engine import checks
from lexsteer.engine.context import FromContext
from lexsteer.engine.cost import joint_guide


class _RoundRobotCost(RegionCost):
    def __init__(
        self, map: object = None, *, radius: object = 0.0, samples: int = 4, **shapes: object
    ) -> None:
        if not isinstance(radius, FromContext):
            radius = checks.non_negative(radius, f"{type(self).__name__}'s radius")
        super().__init__(map, samples, shapes, radius=radius)


class Clearance(_RoundRobotCost):
    """The worst intrusion of a round robot into any obstacle, in workspace units. Its target is 0.

    It is negative for a path that stays clear: minus the gap. It looks between the waypoints, and
    between the robot and the first one. The robot's present position is not held against a path
    that leads away from it. On a map, unknown cells and all beyond its edge are obstacles.

    Args:
        map: The obstacles, with `samples` and `**shapes`, as `RegionCost` describes them.
        radius: The robot's radius, plus any safety margin.
    """

    reads_obstacles = True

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


class KeepOut(Clearance):
    """`Clearance` from a zone. A map is read as a mask: only its occupied cells are in the zone."""

    reads_obstacles = False


class KeepIn(_RoundRobotCost):
    """How far a round robot sticks out of a zone at worst, in workspace units. Its target is 0.

    A map is read as a mask: its occupied cells are the zone. Each stretch between two waypoints
    is looked at in `samples` places. The arguments are those of `Clearance`.
    """

    def cost_and_guide(
        self,
        path: Tensor,
        /,
        target: Tensor,
        radius: Tensor,
        lead_in: Tensor | None = None,
        **arguments: Tensor,
    ) -> tuple[Tensor, Tensor]:
        points = subdivided(with_lead_in(path, lead_in), self.samples)
        # The robot's present position is a given.
        excess = radius + self.distance_to(
            points if lead_in is None else points[..., 1:, :], arguments
        )
        return excess.amax(-1), joint_guide(excess, target)
