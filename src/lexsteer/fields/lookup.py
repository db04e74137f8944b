"""A grid as two tensors, and look-up in it. The time does not depend on its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import torch
from numpy.typing import NDArray
from torch import Tensor

from lexsteer.core import ops
from lexsteer.core.host import on_host
from lexsteer.core.ops import cast, finite_or_zero

Pose = tuple[float, float, float]


@dataclass(frozen=True)
class Grid:
    """C layers of samples. The frame is a tensor too, so that moving a map recompiles nothing."""

    DIMENSIONS: ClassVar[int] = 2

    cells: Tensor  # (C, at least H W), float32, row by row
    frame: Tensor  # as `bilinear` unpacks it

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

    def look_up(self, points: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The values `(C, ...)` at `points`, given by coordinate, and the first layer's slopes."""
        return _bilinear_on_host(self.cells, self.frame, points[0], points[1])

    def tracked(self, points: Tensor) -> Tensor:
        """The first layer's values `(...)` at `points` `(..., D)`, with their gradient.

        Autograd sees one linear term, in place of all the steps of the look-up.
        """
        coordinates = points.unbind(-1)[: self.DIMENSIONS]
        fixed = [coordinate.detach() for coordinate in coordinates]
        layers, slopes = self.look_up(fixed)
        values = layers[0]
        for slope, coordinate, at in zip(slopes, coordinates, fixed, strict=True):
            values = values + slope * (coordinate - at)
        return values

    def to(self, device: torch.device, dtype: torch.dtype = torch.float64) -> Self:
        """On `device`, with the frame in `dtype`."""
        return replace(self, cells=self.cells.to(device), frame=self.frame.to(device, dtype))


def bilinear(
    layers: Tensor,
    frame: Tensor,
    x: Tensor,
    y: Tensor,
    *,
    layer: int = 0,
    is_flat_outside: bool = False,
) -> tuple[Tensor, list[Tensor]]:
    """`Grid.look_up`, with the slope of any `layer`.

    `is_flat_outside` saves work for a grid whose `slope_outside` is known to be zero.
    """
    x0, y0, cos, sin, last_column, last_row, width, slope, _ = frame
    # Most maps are not turned. A tensor cannot be asked, since it may be compiled or vmapped.
    is_turned = isinstance(sin, Tensor) or sin != 0
    column, row = _turned(x - x0, y - y0, cos, -sin if is_turned else None)
    inner_column = ops.minimum(ops.at_least(column, 0), last_column)
    inner_row = ops.minimum(ops.at_least(row, 0), last_row)
    across, up = inner_column - ops.floor(inner_column), inner_row - ops.floor(inner_row)

    # A NaN is given a cell too, and its values still come out as NaN.
    stride = ops.long(width)
    below = ops.as_index(inner_column) + ops.as_index(inner_row) * stride
    above = below + stride
    corners = (below, below + 1, above, above + 1)
    a, b, c, d = [cast(ops.take(layers, corner), x.dtype) for corner in corners]
    along_bottom, along_top = b - a, d - c
    bottom = a + across * along_bottom
    rise = c + across * along_top - bottom
    values = bottom + up * rise

    by_column = along_bottom[layer] + up * (along_top[layer] - along_bottom[layer])
    by_column, by_row = by_column * (column == inner_column), rise[layer] * (row == inner_row)
    if not is_flat_outside:
        past_column, past_row = column - inner_column, row - inner_row
        distance = ops.sqrt(past_column * past_column + past_row * past_row)
        values = values + slope * distance
        rate = finite_or_zero(slope / distance)
        by_column, by_row = by_column + rate * past_column, by_row + rate * past_row
    return values, _turned(by_column, by_row, cos, sin if is_turned else None)


def _turned(x: Tensor, y: Tensor, cos: Tensor, sin: Tensor | None) -> list[Tensor]:
    """Turned and scaled by `cos` and `sin`, where None is a `sin` of zero."""
    return [cos * x, cos * y] if sin is None else [cos * x - sin * y, sin * x + cos * y]


_bilinear_on_host = on_host(bilinear)


@dataclass(frozen=True)
class Voxels(Grid):
    """One layer of distances in space. Each voxel holds for its own cube, with its own slope.

    Slopes span two voxels each way. Narrower ones follow the staircase of a curved surface, and
    leave three times as many paths stuck inside it.
    """

    DIMENSIONS: ClassVar[int] = 3
    FRAME_LENGTH: ClassVar[int] = 10

    @classmethod
    def of_distances(cls, distances: NDArray[Any], resolution: float, low: Sequence[float]) -> Self:
        """From `distances` `(X, Y, Z)`, whose first voxel has its lowest corner at `low`."""
        _, depth, height = distances.shape
        # The two outermost layers serve only as neighbours.
        frame = [
            *low,
            *(size - 2.01 for size in distances.shape),
            depth * height,
            height,
            1,
            resolution,
        ]
        return cls(
            torch.from_numpy(distances).view(1, -1), torch.tensor(frame, dtype=torch.float64)
        )

    def look_up(self, points: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        low, last, strides = (
            part.view(3, *[1] * points[0].ndim) for part in self.frame[:9].chunk(3)
        )
        place = (torch.stack(list(points[:3])) - low) / self.resolution
        inner = place.clamp_min(2).minimum(last)
        strides = strides.int()
        index = (inner.nan_to_num(2.0).int() * strides).sum(0, dtype=torch.int32)
        cells, reach = self.cells[0], 2 * strides
        rises = cast(_take(cells, index + reach) - _take(cells, index - reach), place.dtype)
        values = _take(cells, index).add((rises * (inner.frac() - 0.5)).sum(0), alpha=1 / 4)
        # Past the edge, all obstacles are at least this far away.
        past = (place - inner) * self.resolution
        outside = (past * past).sum(0).addcmul(values.relu(), values).sqrt()
        is_past = past.sign().abs()  # Arithmetic, since comparing and choosing are slower.
        slopes = rises.lerp(past * (4 * self.resolution / outside.clamp_min(1e-9)), is_past)
        slopes = slopes / (4 * self.resolution)
        return values.lerp(outside, is_past.amax(0))[None], list(slopes.unbind())


def _take(cells: Tensor, index: Tensor) -> Tensor:
    """`cells[index]`, twice as quick for thousands of points."""
    return cells.index_select(0, index.flatten()).view(index.shape)
