"""Real-time chunking: the rows of an earlier chunk that run while the next one is computed."""

from collections.abc import Iterable

import torch
from torch import Tensor

_SAME = 1e-3  # in normalised units


def rows_that_run(
    left_over: Tensor, delay: int, earlier: Iterable[Tensor], scale: Tensor
) -> tuple[int, Tensor]:
    """How many rows run during the `delay`, and as many of them `(B, K, A)` as are known.

    LeRobot cuts or pads what is left of a chunk to its execution horizon, whatever the delay.
    So the rows are looked up in the chunk that they came from.

    Args:
        left_over: `(B, L, A)`, in physical units.
        earlier: The last few chunks `(B, T, A)` that were given out, the latest first.
        scale: `(B, 1, 1, A)`: physical units for each normalised one.
    """
    count, rows, least = delay, left_over[:, :delay], _SAME
    for chunk in earlier:
        if len(chunk) != len(left_over):
            continue
        total = chunk.shape[1]
        shifted = torch.arange(total)[:, None] + torch.arange(left_over.shape[1])
        gaps = (chunk[:, shifted.clamp(max=total - 1)] - left_over[:, None]).abs()
        errors = torch.where(scale == 0, 0.0, gaps / scale.abs()).amax((0, 2, 3))
        if (error := float(errors.min())) < least:
            # If the chunk runs out first, the robot waits, and LeRobot skips only what has run.
            rest = chunk[:, int(errors.argmin()) :][:, :delay]
            given = left_over[:, : rest.shape[1]]
            count, least = rest.shape[1], error
            rows = torch.cat([given, rest[:, given.shape[1] :]], dim=1)
    return count, rows
