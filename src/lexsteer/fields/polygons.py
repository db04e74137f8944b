"""Maps drawn from polygons."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import to_numpy, to_tensor
from lexsteer.core.errors import InputError
from lexsteer.fields.grid import refuse_large
from lexsteer.fields.occupancy import OccupancyMap


def from_polygons(
    polygons: Sequence[Any], resolution: float, *, margin: float = 2.0
) -> OccupancyMap:
    """The union of `polygons`, each a list of `(x, y)` corners, with free space all around.

    Every cell that a polygon touches counts as inside, so none is too thin to be seen.
    The grid reaches `margin` beyond them; further out, distances may be overstated.
    """
    from matplotlib.path import Path  # Slow to import, and only polygons need it.

    outlines = [to_numpy(to_tensor(polygon, "A polygon")) for polygon in polygons]
    if not outlines or not all(
        p.ndim == 2 and p.shape[1] == 2 and len(p) >= 3 and np.isfinite(p).all() for p in outlines
    ):
        raise InputError("polygons must be a list of polygons, each of three or more (x, y).")
    resolution = checks.positive(resolution, "resolution")
    margin = checks.non_negative(margin, "margin") + resolution
    corners = np.concatenate(outlines)
    low = corners.min(axis=0) - margin
    width, height = np.ceil((corners.max(axis=0) + margin - low) / resolution).tolist()
    refuse_large((int(height), int(width)))
    inside = np.zeros((int(height), int(width)), dtype=bool)
    for outline in outlines:
        loop = (np.vstack([outline, outline[:1]]) - low) / resolution
        (left, bottom), (right, top) = loop.min(axis=0).astype(int), loop.max(axis=0).astype(int)
        rows, columns = np.mgrid[bottom : top + 1, left : right + 1]
        centres = np.column_stack([columns.ravel(), rows.ravel()]) + 0.5
        inside[rows, columns] |= Path(loop).contains_points(centres).reshape(rows.shape)
        for start, end in pairwise(loop):
            edge = np.linspace(start, end, 2 + int(4 * np.abs(end - start).max())).astype(int)
            inside[edge[:, 1], edge[:, 0]] = True
    return OccupancyMap(inside, resolution, low, outside="free")
