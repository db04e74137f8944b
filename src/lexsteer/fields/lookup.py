"""A grid as two tensors, and bilinear look-up in it. The time does not depend on its size."""

import math
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor

from lexsteer.engine.arrays import cast, finite_or_zero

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

    def look_up(
        self, x: Tensor, y: Tensor, layer: int = 0, *, is_flat_outside: bool = False
    ) -> tuple[list[Tensor], Tensor, Tensor]:
        """Each layer's values at the points `(x, y)`, and one layer's slopes along x and along y.

        Every term has the points' shape, so that compiled, this is one pass over them.
        `is_flat_outside` saves work for a grid whose `slope_outside` is known to be zero.
        """
        x0, y0, cos, sin, last_column, last_row, width, slope, _ = self.frame.unbind()
        x, y = x - x0, y - y0
        column, row = (cos * x).addcmul(sin, y), (cos * y).addcmul(sin, x, value=-1)
        inner_column, inner_row = column.relu().minimum(last_column), row.relu().minimum(last_row)
        # A NaN is given a cell too, and its values still come out as NaN.
        left, lower = finite_or_zero(inner_column).long(), finite_or_zero(inner_row).long()
        across, up = inner_column.frac(), inner_row.frac()

        stride = width.long()
        below = left.addcmul(lower, stride)
        above = below + stride
        corners = (below, below + 1, above, above + 1)
        values = []
        for index, cells in enumerate(self.cells.unbind()):
            a, b, c, d = (cast(cells[corner], x.dtype) for corner in corners)
            along_bottom, along_top = b - a, d - c
            bottom = a.addcmul(across, along_bottom)
            rise = c.addcmul(across, along_top) - bottom
            values.append(bottom.addcmul(up, rise))
            if index == layer:
                by_column, by_row = along_bottom.addcmul(up, along_top - along_bottom), rise

        by_column, by_row = by_column * (column == inner_column), by_row * (row == inner_row)
        if not is_flat_outside:
            past_column, past_row = column - inner_column, row - inner_row
            distance = (past_column * past_column).addcmul(past_row, past_row).sqrt()
            values = [value.addcmul(slope, distance) for value in values]
            rate = finite_or_zero(slope / distance)
            by_column, by_row = by_column.addcmul(rate, past_column), by_row.addcmul(rate, past_row)
        by_x = (cos * by_column).addcmul(sin, by_row, value=-1)
        return values, by_x, (sin * by_column).addcmul(cos, by_row)

    def tracked(self, points: Tensor) -> Tensor:
        """The first layer's values `(...)` at `points` `(..., D)`, with their gradient.

        Autograd sees one linear term, in place of all the steps of the look-up.
        """
        x, y = points[..., 0], points[..., 1]
        fixed_x, fixed_y = x.detach(), y.detach()
        values, by_x, by_y = self.look_up(fixed_x, fixed_y)
        return values[0] + by_x * (x - fixed_x) + by_y * (y - fixed_y)
