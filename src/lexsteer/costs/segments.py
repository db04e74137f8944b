"""A path as the straight stretches between its waypoints."""

from collections.abc import Mapping

import torch
from torch import Tensor

from lexsteer.core.context import LEAD_TIME, TIMES
from lexsteer.core.errors import InputError

_INSTANT = 1e-6


def with_lead_in(path: Tensor, lead_in: Tensor | None) -> Tensor:
    """The waypoints `(..., T, D)`, after the point that they set out from if it is known."""
    return path if lead_in is None else torch.cat([lead_in, path], dim=-2)


def clock_of(points: Tensor, arguments: Mapping[str, Tensor]) -> Tensor:
    """The time `(..., P)` of `points` `(..., P, D)`: waypoints, after a lead-in if there is one."""
    times = arguments[TIMES]
    if not 0 <= points.shape[-2] - times.shape[-1] <= 1:
        raise InputError(f"times must have one number for each waypoint: {tuple(times.shape)}.")
    if times.shape[-1] == points.shape[-2]:
        return times
    return torch.cat([arguments.get(LEAD_TIME, torch.zeros_like(times[..., :1])), times], dim=-1)


def velocities(points: Tensor, arguments: Mapping[str, Tensor]) -> Tensor:
    """`(..., P - 1, D)` between `points`, by the argument "dt" if there is one, or the times."""
    if "dt" in arguments:
        return points.diff(dim=-2) / arguments["dt"]
    return points.diff(dim=-2) / clock_of(points, arguments).diff()[..., None].clamp_min(_INSTANT)


def subdivided(points: Tensor, parts: int) -> Tensor:
    """`points` `(..., T, D)`, and others between them that cut each stretch into equal `parts`."""
    shares = torch.arange(parts, dtype=points.dtype, device=points.device)[:, None] / parts
    between = points[..., :-1, None, :] + shares * points.diff(dim=-2)[..., None, :]
    return torch.cat([between.flatten(-3, -2), points[..., -1:, :]], dim=-2)


def step_changes(path: Tensor, lead_in: Tensor | None, motion: Tensor | None) -> Tensor:
    """`(..., K, D)`: each displacement minus the one before, from the robot's `motion` if given."""
    steps = with_lead_in(path, lead_in).diff(dim=-2)
    if motion is None:
        return steps.diff(dim=-2)
    if lead_in is None or motion.ndim > 2 or motion.shape[-1:] != path.shape[-1:]:
        raise InputError(
            f"motion must have shape ({path.shape[-1]},), and needs the robot's position: "
            'pass context={"origin": position}.'
        )
    latest = motion.reshape(-1, path.shape[-1])[0].to(path.dtype)
    return steps.diff(dim=-2, prepend=latest.expand_as(lead_in))
