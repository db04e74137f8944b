"""Goals in the robot's frame: x forward, y left."""

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import ArrayT, to_kind, to_tensor


def reencode_goal(goal: ArrayT, reach: float = 10.0) -> ArrayT:
    """Draw goals `(..., 2 or more)` beyond `reach` in along their bearing.

    A policy that clips x and y one by one would turn a far goal. Further channels pass unchanged.
    """
    given = to_tensor(goal, "goal")
    share = (
        checks.positive(reach, "reach") / given[..., :2].double().norm(dim=-1, keepdim=True)
    ).clamp_max(1)
    near = torch.cat([given[..., :2] * share, given[..., 2:]], dim=-1)
    result: ArrayT = to_kind(near.to(given.dtype) if given.is_floating_point() else near, goal)
    return result


def to_workspace(points: Tensor, origin: Tensor, heading: Tensor) -> Tensor:
    """A robot's `points` `(..., 2)` in the world, for its `origin` and `heading` `(...)`."""
    x, y, cos, sin = points[..., 0], points[..., 1], heading.cos(), heading.sin()
    return origin + torch.stack([cos * x - sin * y, sin * x + cos * y], dim=-1)
