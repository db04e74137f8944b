"""Signed distance fields: unlike an occupancy grid, they show the way out from deep inside."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from lexsteer.geometry.grids import Grid, Pose

MAX_REACH = 120  # Twice its square still fits 16 bits.
_DEEPEST_VOXELS = 10
_ROWS_AT_ONCE = 256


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
    interior = scipy.ndimage.binary_erosion(inside, border_value=1)
    elsewhere = interior | ~inside
    if elsewhere.all():
        return np.full(inside.shape, -1e6 if inside.any() else 1e6, dtype=np.float32)
    nearest = scipy.ndimage.distance_transform_edt(
        elsewhere, return_distances=False, return_indices=True
    )
    distances = np.empty(inside.shape, dtype=np.float32)
    rows, columns = (np.arange(size, dtype=np.float32) for size in inside.shape)
    for first in range(0, len(rows), _ROWS_AT_ONCE):  # In bands, to keep the memory small.
        band = slice(first, first + _ROWS_AT_ONCE)
        down = np.abs(nearest[0, band].astype(np.float32) - rows[band, None])
        across = np.abs(nearest[1, band].astype(np.float32) - columns)
        # From outside, the nearest cell's own square is reached half a cell before its centre.
        short = np.where(inside[band], np.float32(0), np.float32(0.5))
        length = np.sqrt((down - short).clip(min=0) ** 2 + (across - short).clip(min=0) ** 2)
        distances[band] = np.where(inside[band], -0.5 - length, length)
    return distances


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
