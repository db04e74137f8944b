"""Staying out of a region, or in one: along the whole path, not only at its waypoints."""

from abc import abstractmethod
from collections.abc import Mapping

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.context import FromContext
from lexsteer.core.cost import joint_guide
from lexsteer.costs.contact import Stretches, nearest_distances
from lexsteer.costs.region import RegionCost
from lexsteer.costs.segments import subdivided, with_lead_in


class _RoundRobotCost(RegionCost):
    """The worst shortfall of a round robot, or of any of the spheres that make up a body."""

    takes_body = True

    def __init__(
        self,
        map: object = None,
        *,
        radius: object = 0.0,
        samples: int = 4,
        capacity: int | None = None,
        **shapes: object,
    ) -> None:
        if not isinstance(radius, FromContext):
            radius = checks.non_negative(radius, f"{type(self).__name__}'s radius")
        super().__init__(map, samples, capacity, shapes, radius=radius)

    def cost_and_guide(
        self,
        path: Tensor,
        /,
        target: Tensor,
        radius: Tensor,
        lead_in: Tensor | None = None,
        body_radii: Tensor | None = None,
        **arguments: Tensor,
    ) -> tuple[Tensor, Tensor]:
        points = with_lead_in(path, lead_in) if body_radii is None else _by_sphere(path, lead_in)
        clock = self.clock(points, arguments)
        if body_radii is not None:
            radius = radius + body_radii[:, None]
            clock = None if clock is None else clock[..., None, :]
        depths = self._depths(points, clock, arguments, leaves_robot=lead_in is not None)
        shortfalls, to_mend = (radius + depth for depth in depths)
        if body_radii is not None:
            shortfalls, to_mend = shortfalls.flatten(-2), to_mend.flatten(-2)
        return shortfalls.amax(-1), joint_guide(to_mend, target)

    @abstractmethod
    def _depths(
        self,
        points: Tensor,
        clock: Tensor | None,
        arguments: Mapping[str, Tensor],
        *,
        leaves_robot: bool,
    ) -> tuple[Tensor, Tensor]:
        """How far places along `points` are on the wrong side `(..., S)`, and must move."""


class Clearance(_RoundRobotCost):
    """The worst intrusion of a round robot into any obstacle, in workspace units. Its target is 0.

    It is negative for a path that stays clear: minus the gap. It looks between the waypoints, and
    between the robot and the first one. The robot's present position is not held against a path
    that leads away from it. On a map, unknown cells and all beyond its edge are obstacles.

    With `on="spheres"` it is the worst over an arm's spheres, each with its own radius added.

    Args:
        map: The obstacles, with `samples` and `**shapes`, as `RegionCost` describes them.
        radius: The robot's radius, plus any safety margin.
    """

    reads_obstacles = True

    def _depths(
        self,
        points: Tensor,
        clock: Tensor | None,
        arguments: Mapping[str, Tensor],
        *,
        leaves_robot: bool,
    ) -> tuple[Tensor, Tensor]:
        # The first waypoint is a stretch of its own: it counts even where the way to it does not.
        first = int(leaves_robot)
        points = torch.cat([points[..., : first + 1, :], points[..., first:, :]], dim=-2)
        if clock is not None:
            clock = torch.cat([clock[..., : first + 1], clock[..., first:]], dim=-1)
        stretches = Stretches.of(points, leaves_robot=leaves_robot, clock=clock)
        contacts = self.contacts(stretches, arguments)
        depths = -nearest_distances(contacts, points)
        detours = self.contacts(stretches, arguments, detours=True)
        return depths, -nearest_distances(contacts + detours, points) if detours else depths


class KeepOut(Clearance):
    """`Clearance` from a zone. A map is read as a mask: only its occupied cells are in the zone."""

    reads_obstacles = False


class KeepIn(_RoundRobotCost):
    """How far a round robot sticks out of a zone at worst, in workspace units. Its target is 0.

    A map is read as a mask: its occupied cells are the zone. Each stretch between two waypoints
    is looked at in `samples` places. The arguments are those of `Clearance`.
    """

    def _depths(
        self,
        points: Tensor,
        clock: Tensor | None,
        arguments: Mapping[str, Tensor],
        *,
        leaves_robot: bool,
    ) -> tuple[Tensor, Tensor]:
        judged = slice(int(leaves_robot), None)  # The robot's present position is a given.
        if clock is not None:
            clock = subdivided(clock[..., None], self.samples)[..., judged, 0]
        depths = self.distance_to(
            subdivided(points, self.samples)[..., judged, :], arguments, clock
        )
        return depths, depths


def _by_sphere(centres: Tensor, lead_in: Tensor | None) -> Tensor:
    """Each sphere's own path `(N, K, P, D)`, for `centres` `(N, T, K, D)`."""
    return with_lead_in(
        centres.transpose(1, 2), None if lead_in is None else lead_in.transpose(1, 2)
    )
