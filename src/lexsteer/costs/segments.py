"""A path as the straight stretches between its waypoints."""

import torch
from torch import Tensor


def with_lead_in(path: Tensor, lead_in: Tensor | None) -> Tensor:
    """The waypoints `(..., T, D)`, after the point that they set out from if it is known."""
    return path if lead_in is None else torch.cat([lead_in, path], dim=-2)


def segment_starts(path: Tensor, lead_in: Tensor | None) -> Tensor:
    """`(..., T, D)`: where the stretch to each waypoint begins. Without a lead-in, the first is a point."""
    first = path[..., :1, :] if lead_in is None else lead_in
    return torch.cat([first, path[..., :-1, :]], dim=-2)
