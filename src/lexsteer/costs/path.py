"""Costs on a path's own shape, and on where it ends."""

from torch import Tensor

from lexsteer.core.context import FromContext
from lexsteer.core.cost import Cost
from lexsteer.core.errors import InputError
from lexsteer.costs.segments import step_changes, with_lead_in

_GOAL = FromContext("goal")


class PathLength(Cost):
    """The path's length beyond the straight line from its start to its end, in workspace units.

    Plain length would be least for a robot that stands still; this is least for any straight path.
    """

    takes_lead_in = True

    def __init__(self) -> None:
        super().__init__()

    def compute(self, path: Tensor, /, lead_in: Tensor | None = None) -> Tensor:
        points = with_lead_in(path, lead_in)
        chord = (points[..., -1, :] - points[..., 0, :]).norm(dim=-1)
        excess: Tensor = points.diff(dim=-2).norm(dim=-1).sum(-1) - chord
        return excess


class Smoothness(Cost):
    """The root mean square change from one step to the next, in workspace units for each step².

    Args:
        motion: The robot's last displacement `(D,)`, or its last few `(K, D)` with the latest
            first. With it and the robot's position, a kink between two plans counts too.
    """

    takes_lead_in = True

    def __init__(self, motion: object = None) -> None:
        super().__init__(motion=motion)

    def compute(
        self, path: Tensor, /, lead_in: Tensor | None = None, motion: Tensor | None = None
    ) -> Tensor:
        changes = step_changes(path, lead_in, motion)
        spread: Tensor = changes.norm(dim=(-2, -1)) / max(changes.shape[-2], 1) ** 0.5
        return spread


class GoalDistance(Cost):
    """The distance from the last waypoint to `goal` `(D,)`: the context's "goal" by default."""

    def __init__(self, goal: object = _GOAL) -> None:
        super().__init__(goal=goal)

    def compute(self, path: Tensor, /, goal: Tensor) -> Tensor:
        if goal.shape != path.shape[-1:]:
            raise InputError(
                f"The goal must be one point of shape ({path.shape[-1]},), but has shape "
                f"{tuple(goal.shape)}. For a batch, pass ls.per_robot(goals)."
            )
        distance: Tensor = (path[..., -1, :] - goal).norm(dim=-1)
        return distance
