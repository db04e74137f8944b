"""Limits on speed and acceleration. Waypoints are `dt` seconds apart."""

import torch
from torch import Tensor

from lexsteer.costs.segments import step_changes, with_lead_in
from lexsteer.engine import checks
from lexsteer.engine.context import FromContext
from lexsteer.engine.cost import GuidedCost, joint_guide


class _Limit(GuidedCost):
    takes_lead_in = True

    def __init__(self, limit: object, dt: object, **arguments: object) -> None:
        super().__init__(
            limit=limit if isinstance(limit, FromContext) else checks.non_negative(limit, "limit"),
            dt=dt if isinstance(dt, FromContext) else checks.positive(dt, "dt"),
            **arguments,
        )

    def _excess(self, vectors: Tensor, limit: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        # A zero stands first, for paths too short to have any such vector.
        excess = torch.nn.functional.pad(vectors.norm(dim=-1), (1, 0)) - limit
        return excess.amax(-1), joint_guide(excess, target)


class SpeedLimit(_Limit):
    """The top speed minus `limit`, in workspace units for each second. Its target is 0."""

    def __init__(self, limit: object, *, dt: object) -> None:
        super().__init__(limit, dt)

    def cost_and_guide(
        self,
        path: Tensor,
        /,
        target: Tensor,
        limit: Tensor,
        dt: Tensor,
        lead_in: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        return self._excess(with_lead_in(path, lead_in).diff(dim=-2) / dt, limit, target)


class AccelerationLimit(_Limit):
    """The peak acceleration minus `limit`, in workspace units for each second². Its target is 0.

    Args:
        motion: As in `Smoothness`: with it, the change from the robot's present motion counts too.
    """

    def __init__(self, limit: object, *, dt: object, motion: object = None) -> None:
        super().__init__(limit, dt, motion=motion)

    def cost_and_guide(
        self,
        path: Tensor,
        /,
        target: Tensor,
        limit: Tensor,
        dt: Tensor,
        lead_in: Tensor | None = None,
        motion: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        return self._excess(step_changes(path, lead_in, motion) / dt**2, limit, target)
