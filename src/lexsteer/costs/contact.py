"""Where each stretch of a path comes nearest to a region, as a differentiable distance.

A minimum has the gradient of the point where it is attained. So that point is searched without
autograd, which then only sees one linear term for each stretch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from lexsteer.core.ops import finite_or_zero

FAR = 1e6
"""The distance to a region that is empty."""


class Stretches(NamedTuple):
    """The S straight stretches of N paths, coordinates first and without gradients."""

    starts: Tensor  # (D, N, S)
    travel: Tensor  # (D, N, S)
    leaves_robot: bool  # whether the first sets out from the robot, whose position is a given
    clock: Tensor | None  # (N, S + 1): when each is begun, and the last one ended

    @classmethod
    def of(
        cls, points: Tensor, *, leaves_robot: bool = False, clock: Tensor | None = None
    ) -> "Stretches":
        """The stretches between consecutive `points` `(..., S + 1, D)`, reached at `clock`."""
        if clock is not None:
            clock = clock.expand(points.shape[:-1]).reshape(-1, points.shape[-2])
        columns = points.detach().reshape(-1, *points.shape[-2:]).permute(2, 0, 1)
        starts = columns[..., :-1].contiguous()
        return cls(starts, columns[..., 1:].contiguous() - starts, leaves_robot, clock)

    def seen_from(self, velocity: Tensor) -> tuple[Tensor, Tensor]:
        """The starts and travel `(D, K, N, S)` relative to K things that move at `velocity`."""
        assert self.clock is not None
        return (
            self.starts[:, None] - velocity * self.clock[:, :-1],
            self.travel[:, None] - velocity * self.clock.diff(),
        )

    def beyond_the_robot(self, distances: Tensor, along: Tensor) -> Tensor:
        """`distances` `(..., S)`, but far where the nearest point is the robot's own position."""
        if not self.leaves_robot:
            return distances
        first = torch.arange(distances.shape[-1], device=distances.device) == 0
        return torch.where(first & (along <= 0), FAR, distances)


class Contact(NamedTuple):
    """For each stretch: the least signed distance, where along it that is, and the way out."""

    distances: Tensor  # (N, S)
    along: Tensor  # (N, S), from 0 to 1
    normals: Tensor  # (D, N, S)


def nearest_distances(contacts: Sequence[Contact], points: Tensor) -> Tensor:
    """The least of `contacts` `(..., S)`, with its gradient by `points` `(..., S + 1, D)`."""
    if not contacts:
        return FAR + 0 * points[..., 1:, 0]  # Still a function of the path, with zero gradient.
    best = contacts[0]
    for other in contacts[1:]:
        nearer = (other.distances < best.distances) | other.distances.isnan()
        best = Contact(*[torch.where(nearer, *pair) for pair in zip(other, best, strict=True)])
    shape = points[..., 1:, 0].shape
    change = points - points.detach()
    moved = torch.lerp(change[..., :-1, :], change[..., 1:, :], best.along.reshape(*shape, 1))
    normals = finite_or_zero(best.normals).permute(1, 2, 0).reshape(moved.shape)
    return best.distances.reshape(shape) + (moved * normals).sum(-1)
