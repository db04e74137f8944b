"""Few spheres that cover a solid, and stick out of it only a little.

The solid is grown by a little on a grid. Every cell of that is the centre of a largest ball that
fits within it, and some of those balls are picked.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy

from lexsteer.bodies.set_cover import fewest_balls
from lexsteer.core.arrays import Floats

_CELLS_IN_THE_SPARE, _SAMPLES_IN_THE_SPARE = 4, 8
_MOST_CELLS = 1_500_000
# The share of the spare by which the solid is grown, in one try after another.
_GROWTHS = (0.85, 0.8, 0.72, 0.6, 0.4)
_SAFE_SHARE = 0.98  # The spare is measured at some places only.
_PLACES_MEASURED, _BLOCK = 2000, 5000
_SLACK = 0.15  # of a cell


class Cover(NamedTuple):
    """Spheres `(K, 4)` of centre and radius, and how far they stick out at most."""

    spheres: Floats
    spare: float


def cover(triangles: Floats, spare: float) -> Cover:
    """Spheres around every point of `triangles` `(F, 3, 3)`, with at most `spare` to spare.

    A solid that is very large against `spare` gets more, so that time and memory stay bounded.
    """
    extent = np.ptp(triangles.reshape(-1, 3), axis=0)
    while np.prod(_CELLS_IN_THE_SPARE * (extent / spare + 3)) > _MOST_CELLS:
        spare *= 1.05
    step = spare / _SAMPLES_IN_THE_SPARE
    samples = np.concatenate(list(_samples_of(triangles, step)))
    grid = _Grid(samples, spare)
    reach = step / math.sqrt(2)  # No point of the surface is further from a sample.
    for growth in _GROWTHS:
        is_open = grid.open_beyond(growth * spare)
        spheres = _picked(grid, is_open, reach)
        spheres[:, 3] += reach
        if (measured := grid.furthest_out(spheres, is_open)) <= _SAFE_SHARE * spare:
            break
    return Cover(spheres, max(measured, growth * spare))


def _samples_of(triangles: Floats, step: float) -> Iterator[Floats]:
    """Places on lines across each triangle, which are at most `step` apart both ways."""
    sides = np.linalg.norm(np.roll(triangles, -1, axis=1) - np.roll(triangles, 1, axis=1), axis=2)
    # The lines run from side to side, parallel to the shortest one.
    order = (sides.argmin(axis=1)[:, None] + np.arange(3)) % 3
    apex, left, right = np.take_along_axis(triangles, order[..., None], axis=1).swapaxes(0, 1)
    counts = np.ceil(np.stack([sides.max(axis=1), sides.min(axis=1)], axis=1) / step).astype(int)
    keys = counts[:, 0] * (counts.max() + 1) + counts[:, 1]
    order = keys.argsort()
    for alike in np.split(order, 1 + np.flatnonzero(np.diff(keys[order]))):
        lines, across = counts[alike[0]].clip(min=1)
        ends = np.arange(lines + 1) / lines
        places = 1 + np.ceil(across * ends).astype(int)
        along = ends.repeat(places)
        aside = np.arange(len(along)) - (places.cumsum() - places).repeat(places)
        aside = along * aside / (places - 1).clip(min=1).repeat(places)
        corners = np.stack([apex[alike], left[alike], right[alike]], axis=1)
        yield (np.column_stack([1 - along, along - aside, aside]) @ corners).reshape(-1, 3)


class _Grid:
    """Cells around a surface, each with a point of the surface that is about the nearest."""

    def __init__(self, samples: Floats, spare: float) -> None:
        self.cell, self.origin = spare / _CELLS_IN_THE_SPARE, samples.min(axis=0) - 1.5 * spare
        self.shape = tuple(
            ((samples.max(axis=0) + 1.5 * spare - self.origin) // self.cell).astype(int)
        )
        sample_in = np.full(self.shape, -1, np.int32)
        sample_in[self.cells_of(samples)] = np.arange(len(samples))
        self._tree: Any = None
        self.surface = samples[sample_in[sample_in >= 0]]
        nearest: Any = scipy.ndimage.distance_transform_edt(
            sample_in < 0, return_distances=False, return_indices=True
        )
        self.samples, self._nearest = samples, sample_in[tuple(nearest)]
        centres = self.centres(np.moveaxis(np.indices(self.shape), 0, -1))
        self._distances = np.linalg.norm(centres - samples[self._nearest], axis=-1)

    def cells_of(self, places: Floats) -> tuple[Any, ...]:
        cells = (
            ((places - self.origin) / self.cell)
            .astype(np.int32)
            .clip(0, np.subtract(self.shape, 1))
        )
        return tuple(np.moveaxis(cells, -1, 0))

    def centres(self, cells: Any) -> Floats:
        centres: Floats = self.origin + (cells + 0.5) * self.cell
        return centres

    def open_beyond(self, growth: float) -> Any:
        """The cells outside the grown solid. Growing also closes the cracks in its surface."""
        labels: Any = scipy.ndimage.label(self._distances > growth)
        return labels[0] == labels[0][0, 0, 0]

    def furthest_out(self, spheres: Floats, is_open: Any) -> float:
        """How far from the surface the `spheres` reach into the open."""
        numbers = np.arange(_PLACES_MEASURED) + 0.5
        z, angles = 1 - 2 * numbers / _PLACES_MEASURED, math.pi * (1 + math.sqrt(5)) * numbers
        ring = np.sqrt(1 - z * z)
        directions = np.column_stack([ring * np.cos(angles), ring * np.sin(angles), z])
        places = spheres[:, None, :3] + spheres[:, None, 3:] * directions
        is_outside = scipy.ndimage.binary_dilation(is_open)[self.cells_of(places)]
        if self._tree is None:
            self._tree = scipy.spatial.KDTree(
                self.samples, balanced_tree=False, compact_nodes=False
            )
        # The grid's distances are a little too long, so the longest are measured again.
        places = places[is_outside]
        rough = np.linalg.norm(places - self.samples[self._nearest[self.cells_of(places)]], axis=1)
        longest = places[rough.argsort()[-_PLACES_MEASURED:]]
        return float(np.max(self._tree.query(longest)[0], initial=0))


def _picked(grid: _Grid, is_open: Any, reach: float) -> Floats:
    """Balls `(K, 4)` that cover the samples and the inside, and stay `reach` within the open."""
    room: Any = scipy.ndimage.distance_transform_edt(~is_open, sampling=grid.cell)
    free = np.column_stack([grid.centres(np.argwhere(~is_open)), room[~is_open] - reach])
    deep = grid.centres(2 * np.argwhere(room[::2, ::2, ::2] > _CELLS_IN_THE_SPARE * grid.cell))
    few = np.concatenate([grid.surface, deep])
    slack = np.array([0, 0, 0, _SLACK * grid.cell])
    balls = fewest_balls(free - slack, few) + slack
    # Those were picked for some of the samples only, with a little room for those in between.
    balls = np.concatenate(
        [balls, fewest_balls(free, grid.samples[_owners(balls, grid.samples)[1] > 0])]
    )
    # Each ball shrinks to the samples and the inner places that lie deepest in it.
    places = np.concatenate([grid.samples, deep])
    owners, excess = _owners(balls, places)
    greatest = np.full(len(balls), -np.inf)
    np.maximum.at(greatest, owners, excess)
    balls[:, 3] += greatest
    return balls[greatest > -np.inf]


def _owners(balls: Floats, places: Floats) -> tuple[Any, Floats]:
    """The ball that each of `places` lies deepest in, and how far beyond its surface that is."""
    owners, excess = np.empty(len(places), np.intp), np.empty(len(places))
    for first in range(0, len(places), _BLOCK):
        block = slice(first, first + _BLOCK)
        distances = scipy.spatial.distance.cdist(places[block], balls[:, :3]) - balls[:, 3]
        owners[block], excess[block] = distances.argmin(axis=1), distances.min(axis=1)
    return owners, excess
