"""Limits on speed and acceleration.

Waypoints are `dt` seconds apart. Where `dt` may be left out, they have the decoder's times.
"""

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.context import TIMES, FromContext
from lexsteer.core.cost import GuidedCost, joint_guide
from lexsteer.core.errors import InputError
from lexsteer.costs.contact import FAR
from lexsteer.costs.segments import clock_of, step_changes, velocities, with_lead_in

# At the edge of a slow zone, stepping out by 1 cm mends as much as slowing by 0.1 m/s.
_STEPPING_OUT_SECONDS = 0.1


class _Limit(GuidedCost):
    takes_lead_in = True

    def __init__(self, limit: object, dt: object, **arguments: object) -> None:
        if dt is None:
            arguments[TIMES] = FromContext(TIMES)
        elif not isinstance(dt, FromContext):
            dt = checks.positive(dt, "dt")
        super().__init__(limit=limit, dt=dt, **arguments)
        if isinstance(fixed := self.sources["limit"], Tensor) and (fixed < 0).any():
            raise InputError(f"limit must be zero or more, but is {limit!r}.")

    def _worst(self, excess: Tensor, at_rest: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """For `excess` `(..., K)`. `at_rest` stands in for paths too short to have any."""
        excess = torch.cat([at_rest.expand(*excess.shape[:-1], 1), excess], dim=-1)
        return excess.amax(-1), joint_guide(excess, target)


class SpeedLimit(_Limit):
    """The top speed minus `limit`, in workspace units for each second. Its target is 0."""

    def __init__(self, limit: object, *, dt: object = None) -> None:
        super().__init__(_one_number(limit, "limit"), dt)

    def cost_and_guide(
        self,
        path: Tensor,
        /,
        target: Tensor,
        limit: Tensor,
        lead_in: Tensor | None = None,
        **arguments: Tensor,
    ) -> tuple[Tensor, Tensor]:
        speeds = velocities(with_lead_in(path, lead_in), arguments).norm(dim=-1)
        return self._worst(speeds - limit, -limit, target)


class SpeedLimitNear(_Limit):
    """`SpeedLimit` for the stretches that come `within` some distance of a point. Its target is 0.

    Near the zone's edge the cost is less: the depth into the zone, for each tenth of a second.

    Args:
        point: `(D,)`, such as a person's hand.
        velocity: The point's, `(D,)`. It needs the decoder's times.
    """

    def __init__(
        self,
        limit: object,
        *,
        point: object,
        within: object,
        velocity: object = None,
        dt: object = None,
    ) -> None:
        if velocity is not None and dt is not None:
            raise InputError("A moving point needs the decoder's times. Leave out dt.")
        within = _one_number(within, "within")
        super().__init__(
            _one_number(limit, "limit"), dt, point=point, within=within, velocity=velocity
        )

    def cost_and_guide(
        self,
        path: Tensor,
        /,
        target: Tensor,
        limit: Tensor,
        point: Tensor,
        within: Tensor,
        lead_in: Tensor | None = None,
        **arguments: Tensor,
    ) -> tuple[Tensor, Tensor]:
        if point.shape != path.shape[-1:]:
            raise InputError(f"point must have shape ({path.shape[-1]},): {tuple(point.shape)}.")
        points = with_lead_in(path, lead_in)
        offsets = points - point
        if "velocity" in arguments:
            offsets = offsets - clock_of(points, arguments)[..., None] * arguments["velocity"]
        starts, travel = offsets[..., :-1, :], offsets.diff(dim=-2)
        along = -(starts * travel).sum(-1, keepdim=True) / travel.square().sum(-1, keepdim=True)
        distances = (starts + along.detach().nan_to_num().clamp(0, 1) * travel).norm(dim=-1)
        speeds = velocities(points, arguments).norm(dim=-1)
        excess = torch.minimum(speeds - limit, (within - distances) / _STEPPING_OUT_SECONDS)
        return self._worst(excess, limit - FAR, target)


class JointSpeed(_Limit):
    """The most by which any joint exceeds `limit`: one number, or one for each. Its target is 0.

    It reads the decoder's "joints", so it is in radians for each second, or metres if one slides.
    """

    reads = "joints"

    def __init__(self, limit: object, *, dt: object = None) -> None:
        super().__init__(limit, dt)

    def cost_and_guide(
        self,
        path: Tensor,
        /,
        target: Tensor,
        limit: Tensor,
        lead_in: Tensor | None = None,
        **arguments: Tensor,
    ) -> tuple[Tensor, Tensor]:
        if limit.shape not in ((), path.shape[-1:]):
            raise InputError(
                f"limit must be one number, or one for each of {path.shape[-1]} joints."
            )
        excess = velocities(with_lead_in(path, lead_in), arguments).abs() - limit
        return self._worst(excess.flatten(-2), -limit.amin(), target)


class AccelerationLimit(_Limit):
    """The peak acceleration minus `limit`, in workspace units for each second². Its target is 0.

    Args:
        motion: As in `Smoothness`: with it, the change from the robot's present motion counts too.
    """

    def __init__(self, limit: object, *, dt: object, motion: object = None) -> None:
        super().__init__(_one_number(limit, "limit"), _one_number(dt, "dt"), motion=motion)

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
        accelerations = (step_changes(path, lead_in, motion) / dt**2).norm(dim=-1)
        return self._worst(accelerations - limit, -limit, target)


def _one_number(value: object, name: str) -> object:
    return value if isinstance(value, FromContext) else checks.non_negative(value, name)
