"""A grid as two tensors, and bilinear look-up in it. The time does not depend on its size."""

import math
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor

from lexsteer.engine.arrays import finite_or_zero

Pose = tuple[float, float, float]


class Grid(NamedTuple):
    """C layers of samples. The frame is a tensor too, so that moving a map recompiles nothing."""

    cells: Tensor  # (at least H W, C), float32, row by row
    frame: Tensor  # (12,), as `look_up` unpacks it

    @classmethod
    def of(
        cls, layers: NDArray[Any], resolution: float, origin: Pose, slope_outside: float
    ) -> "Grid":
        """From `layers` `(H, W, C)`, which have a rim of one cell around the map at `origin`.

        Beyond that rim, values go on at `slope_outside` for each unit of distance.
        """
        height, width, _ = layers.shape
        x, y, yaw = origin
        cos, sin = math.cos(yaw), math.sin(yaw)
        first_centre = (x - (cos - sin) * resolution / 2, y - (sin + cos) * resolution / 2)
        to_cells = [value / resolution for value in (cos, sin, -sin, cos)]
        # The last sample is aimed at from just inside, so that every point has four neighbours.
        sizes = (width - 1.01, height - 1.01, 1, width)
        frame = [*first_centre, *to_cells, *sizes, slope_outside * resolution, resolution]
        cells = torch.from_numpy(layers).float().flatten(0, 1)
        return cls(cells, torch.tensor(frame, dtype=torch.float64))

    @property
    def resolution(self) -> Tensor:
        """The side of a cell."""
        return self.frame[-1]

    def look_up(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The values `(C, P)` at `points` `(2, P)`, and their gradients `(2, C, P)`."""
        corner, to_cells, last, strides, (slope, _) = self.frame[:, None].split([2, 4, 2, 2, 2])
        to_cells = to_cells.view(2, 2, 1)
        place = (to_cells * (points - corner)).sum(1)
        within = place.clamp_min(0).minimum(last)
        cell = finite_or_zero(within).floor()
        across, up = (within - cell).unbind()

        steps = strides.long()
        first = (cell.long() * steps).sum(0)
        rows = torch.stack([first, first + steps[1]])
        samples = self.cells[torch.stack([rows, rows + 1])].permute(0, 1, 3, 2).to(points.dtype)
        left, right = samples.contiguous().unbind()
        lower, upper = torch.lerp(left, right, across).unbind()
        rise = upper - lower
        slopes = torch.stack([torch.lerp(*(right - left).unbind(), up), rise])

        beyond = place - within
        distance = (beyond * beyond).sum(0).sqrt()
        slopes = torch.where(beyond[:, None] == 0, slopes, (slope / distance * beyond)[:, None])
        values = lower + up * rise + slope * distance
        return values, (to_cells[..., None] * slopes[:, None]).sum(0)

    def __call__(self, points: Tensor) -> Tensor:
        """The values `(C, ...)` at `points` `(..., D)`, by their first two coordinates.

        Autograd sees one linear term, in place of all the steps of the look-up.
        """
        columns = points.reshape(-1, points.shape[-1]).T[:2].contiguous()
        fixed = columns.detach()
        values, gradients = self.look_up(fixed)
        return (values + (gradients * (columns - fixed)[:, None]).sum(0)).view(
            -1, *points.shape[:-1]
        )
