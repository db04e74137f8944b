"""A grid as two tensors, and bilinear look-up in it. The time does not depend on its size."""

import math
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor

Pose = tuple[float, float, float]


class Grid(NamedTuple):
    """C layers of samples. The frame is a tensor too, so that moving a map recompiles nothing."""

    cells: Tensor  # (C, at least H W), float32, row by row
    frame: Tensor  # (9,), as `look_up` unpacks it

    @classmethod
    def of(
        cls, layers: NDArray[Any], resolution: float, origin: Pose, slope_outside: float
    ) -> "Grid":
        """From `layers` `(C, H, W)`, which have a rim of one cell around the map at `origin`.

        Beyond that rim, values go on at `slope_outside` for each unit of distance.
        """
        _, height, width = layers.shape
        x, y, yaw = origin
        cos, sin = math.cos(yaw), math.sin(yaw)
        first_centre = (x - (cos - sin) * resolution / 2, y - (sin + cos) * resolution / 2)
        to_cells = (cos / resolution, sin / resolution)
        # The last sample is aimed at from just inside, so that every point has four neighbours.
        sizes = (width - 1.01, height - 1.01, width)
        frame = [*first_centre, *to_cells, *sizes, slope_outside * resolution, resolution]
        cells = torch.from_numpy(layers).float().flatten(1)
        return cls(cells, torch.tensor(frame, dtype=torch.float64))

    @property
    def resolution(self) -> Tensor:
        """The side of a cell."""
        return self.frame[-1]

    def look_up(self, x: Tensor, y: Tensor, layer: int = 0) -> tuple[list[Tensor], Tensor, Tensor]:
        """Each layer's values at the points `(x, y)`, and one layer's slopes along x and along y.

        Every term has the points' shape, so that compiled, this is one pass over them.
        """
        x0, y0, cos, sin, last_column, last_row, width, slope, _ = self.frame.unbind()
        x, y = x - x0, y - y0
        column, row = cos * x + sin * y, cos * y - sin * x
        inner_column, inner_row = _within(column, last_column), _within(row, last_row)
        left, lower = inner_column.long(), inner_row.long()
        across, up = inner_column - left, inner_row - lower
        past_column, past_row = column - inner_column, row - inner_row
        distance = (past_column * past_column + past_row * past_row).sqrt()

        below = lower * width.long() + left
        above = below + width.long()
        corners, beyond = (below, below + 1, above, above + 1), slope * distance
        values = []
        for index, cells in enumerate(self.cells.unbind()):
            a, b, c, d = (cells[corner].to(x.dtype) for corner in corners)
            along_bottom, along_top = b - a, d - c
            bottom = a + across * along_bottom
            rise = c + across * along_top - bottom
            values.append(bottom + up * rise + beyond)
            if index == layer:
                by_column, by_row = along_bottom + up * (along_top - along_bottom), rise

        rate = slope / distance
        by_column = torch.where(past_column == 0, by_column, rate * past_column)
        by_row = torch.where(past_row == 0, by_row, rate * past_row)
        return values, cos * by_column - sin * by_row, sin * by_column + cos * by_row

    def tracked(self, points: Tensor, layer: int = 0) -> tuple[Tensor, list[Tensor]]:
        """At `points` `(..., D)`: one layer's values `(...)` with their gradient, and all without.

        Autograd sees one linear term, in place of all the steps of the look-up.
        """
        x, y = points[..., 0], points[..., 1]
        fixed_x, fixed_y = x.detach(), y.detach()
        values, by_x, by_y = self.look_up(fixed_x, fixed_y, layer)
        return values[layer] + by_x * (x - fixed_x) + by_y * (y - fixed_y), values


def _within(place: Tensor, last: Tensor) -> Tensor:
    """`place` clamped to the grid. Unlike `clamp`, it gives a NaN a cell too."""
    return torch.where(place > 0, torch.where(place < last, place, last), 0.0)
