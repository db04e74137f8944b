"""Signed distance fields: unlike an occupancy grid, they show the way out from deep inside."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexsteer.core.kernels import kernel, lean_kernel
from lexsteer.geometry.grids import Grid, Pose

MAX_REACH = 120  # Twice its square still fits 16 bits.
_DEEPEST_VOXELS = 10


@dataclass(frozen=True)
class SignedDistance:
    """The recipe for the distance to a region: cells from `threshold` up, and maybe others."""

    includes_outside: bool
    includes_unknown: bool
    threshold: int

    def __call__(self, cells: NDArray[Any], resolution: float, origin: Pose) -> Grid:
        inside = cells >= self.threshold
        if self.includes_unknown:
            inside |= cells < 0
        distances = signed_distance(np.pad(inside, 1, constant_values=self.includes_outside))
        distances *= resolution
        return Grid.of(distances[None], resolution, origin, -1 if self.includes_outside else 1)


def signed_distance(inside: NDArray[np.bool_]) -> NDArray[np.float32]:
    """From each cell's centre to the edge of the region `inside`, in cells; negative within."""
    # One transform, to the region's outermost cells, serves both sides of the edge.
    around = np.ascontiguousarray(np.pad(inside, 1, constant_values=True))
    is_interior = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    if not (outermost := np.ascontiguousarray(inside & ~is_interior)).any():
        return np.full(inside.shape, -1e6 if inside.any() else 1e6, dtype=np.float32)
    distances = np.empty(inside.shape, dtype=np.float32)
    _measure(around, nearest_seeds(outermost), distances)
    return distances


@lean_kernel
def _measure(
    around: NDArray[np.bool_], nearest: NDArray[np.int32], distances: NDArray[np.float32]
) -> None:
    """`around` is the region, with a rim of one cell."""
    for row in range(distances.shape[0]):
        for column in range(distances.shape[1]):
            is_inside = around[row + 1, column + 1]
            # From outside, the nearest cell's own square is reached half a cell before its centre.
            short = 0.0 if is_inside else 0.5
            down = max(abs(nearest[0, row, column] - row) - short, 0.0)
            across = max(abs(nearest[1, row, column] - column) - short, 0.0)
            length = np.sqrt(down * down + across * across)
            distances[row, column] = -0.5 - length if is_inside else length


@kernel
def nearest_seeds(seeds: NDArray[np.bool_]) -> NDArray[np.int32]:
    """The row and column `(2, H, W)` of the nearest of `seeds` `(H, W)`. There must be one."""
    height, width = seeds.shape
    rows = np.empty((height, width), dtype=np.int32)  # of the nearest in each cell's own column
    for row in range(height):
        for column in range(width):
            previous = rows[row - 1, column] if row else -(height + width)
            rows[row, column] = row if seeds[row, column] else previous
    nearest, owners = np.empty((2, height, width), dtype=np.int32), np.empty(width, dtype=np.int32)
    lifts, begins = np.empty(width), np.empty(width)
    for row in range(height - 1, -1, -1):
        for column in range(width):
            above = rows[min(row + 1, height - 1), column]
            if abs(above - row) < row - rows[row, column]:
                rows[row, column] = above
        # Each column's squared distance is a parabola along the row. Keep their lower envelope.
        top = -1
        for column in range(width):
            lifts[column] = (rows[row, column] - row) ** 2 + column**2
            begin = -np.inf
            while top >= 0:
                begin = (lifts[column] - lifts[owners[top]]) / (2 * (column - owners[top]))
                if begin > begins[top]:
                    break
                top -= 1
            top += 1
            owners[top], begins[top] = column, begin
        for column in range(width - 1, -1, -1):
            while begins[top] >= column:
                top -= 1
            nearest[0, row, column], nearest[1, row, column] = rows[row, owners[top]], owners[top]
    return nearest


@dataclass(frozen=True)
class VoxelDistance:
    """The recipe for the signed distance to solid voxels, exact up to `max_distance`."""

    max_distance: float

    def __call__(self, cells: NDArray[Any], resolution: float, origin: Pose) -> Grid:
        solid = np.pad(cells, 2, mode="edge")
        reach = int(np.ceil(self.max_distance / resolution + 0.5))
        squares = squared_distances(solid, reach)
        squares += squared_distances(~solid, _DEEPEST_VOXELS) if solid.any() else 0
        distances = np.sqrt(squares, dtype=np.float32)
        distances -= 0.5  # From centre to centre is half a voxel more than to the face between.
        distances *= resolution
        np.minimum(distances, self.max_distance, out=distances)
        np.negative(distances, out=distances, where=solid)
        low = [corner - 2 * resolution for corner in origin]
        return Grid.of_voxels(distances, resolution, low, self.max_distance)


def squared_distances(seeds: NDArray[np.bool_], reach: int) -> NDArray[np.int16]:
    """In cells, to the nearest of `seeds` `(X, Y, Z)`, but at most `reach`².

    One minimum of shifted copies for each axis. On whole arrays of small integers this is several
    times as quick as SciPy's transform, which cannot stop at a reach.
    """
    steps = np.multiply(~seeds, reach, dtype=np.int16)
    for layers in (steps, steps[::-1]):  # Along the first axis, a sweep each way is enough.
        for previous, layer in pairwise(layers):
            np.minimum(layer, previous + 1, out=layer)
    squares = steps * steps
    for _ in range(2):
        before = np.ascontiguousarray(np.moveaxis(squares, 0, -1))
        squares, raised = before.copy(), np.empty_like(before)
        for shift in range(1, min(int(np.ceil(np.sqrt(before.max()))), len(squares))):
            np.add(before, shift**2, out=raised)
            np.minimum(squares[shift:], raised[:-shift], out=squares[shift:])
            np.minimum(squares[:-shift], raised[shift:], out=squares[:-shift])
    return np.ascontiguousarray(np.moveaxis(squares, 0, -1))
