"""Maps drawn from polygons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexsteer.core import checks
from lexsteer.core.arrays import to_numpy, to_tensor
from lexsteer.core.errors import InputError
from lexsteer.fields.grid import MAX_CELLS
from lexsteer.fields.occupancy import OccupancyMap

MAX_OUTLINE = 4_000_000
"""In cells: the length of all the polygons' sides together."""

Floats = NDArray[np.float64]


def from_polygons(
    polygons: Sequence[Any], resolution: float, *, margin: float = 2.0
) -> OccupancyMap:
    """The union of `polygons`, each a list of `(x, y)` corners, with free space all around.

    Every cell that a polygon touches counts as inside, so none is too thin to be seen.
    The grid reaches `margin` beyond them; further out, distances are estimated from its edge.
    """
    outlines = [to_numpy(to_tensor(polygon, "A polygon")) for polygon in polygons]
    if not outlines or not all(
        p.ndim == 2 and p.shape[1] == 2 and len(p) >= 3 and np.isfinite(p).all() for p in outlines
    ):
        raise InputError("polygons must be a list of polygons, each of three or more (x, y).")
    resolution = checks.positive(resolution, "resolution")
    margin = checks.non_negative(margin, "margin") + resolution
    corners = np.concatenate(outlines)
    with np.errstate(over="ignore"):
        low = corners.min(axis=0) - margin
        extent = corners.max(axis=0) + margin - low
        size = np.ceil(extent / resolution)
        if not 0 < size.prod() <= MAX_CELLS:
            raise InputError(
                f"The polygons and their margin span {extent[0]:g} x {extent[1]:g}, which at a "
                f"resolution of {resolution:g} is over the limit of {MAX_CELLS:,} cells. Check "
                "their units, or use a coarser resolution."
            )
    starts = (corners - low) / resolution
    ends = (np.concatenate([np.roll(p, -1, axis=0) for p in outlines]) - low) / resolution
    if (length := np.maximum(np.hypot(*(ends - starts).T), 1).sum()) > MAX_OUTLINE:
        raise InputError(
            f"The polygons' sides are {length:,.0f} cells long, which is over the limit of "
            f"{MAX_OUTLINE:,}. Simplify them, or use a coarser resolution."
        )
    owners = np.repeat(np.arange(len(outlines)), [len(p) for p in outlines])
    inside = _covered(starts, ends, owners, int(size[1]), int(size[0]))
    return OccupancyMap(inside, resolution, low, outside="free")


def _covered(
    starts: Floats, ends: Floats, owners: NDArray[Any], height: int, width: int
) -> NDArray[np.bool_]:
    """The cells `(H, W)` that polygons touch, from their sides `(S, 2)` in cells.

    Each row gets runs of cells, so the time does not depend on how much the polygons overlap.
    """
    rises = (starts[:, 1] <= ends[:, 1])[:, None]
    (x0, y0), (x1, y1) = np.where(rises, starts, ends).T, np.where(rises, ends, starts).T
    counts = y1.astype(int) - y0.astype(int) + 1
    sides = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(len(sides)) + (y0.astype(int) - counts.cumsum() + counts)[sides]

    def x_at(y: Floats, if_level: float) -> Floats:
        rise = (y1 - y0)[sides]
        share = np.divide(y - y0[sides], rise, out=np.full(len(y), if_level), where=rise > 0)
        places: Floats = x0[sides] + share.clip(0, 1) * (x1 - x0)[sides]
        return places

    changes = np.zeros((height, width + 2), dtype=np.int32)

    def cover(rows: NDArray[Any], one_end: Floats, other_end: Floats) -> None:
        np.add.at(changes, (rows, np.minimum(one_end, other_end).astype(int)), np.int32(1))
        np.add.at(changes, (rows, np.maximum(one_end, other_end).astype(int) + 1), np.int32(-1))

    cover(rows, x_at(rows + 0.0, 0.0), x_at(rows + 1.0, 1.0))
    # A polygon's sides cross the middle of a row in pairs, with its inside between each two.
    crosses = (y0[sides] <= rows + 0.5) & (rows + 0.5 < y1[sides])
    places, crossed = x_at(rows + 0.5, 0.0)[crosses], rows[crosses]
    order = np.lexsort((places, crossed, owners[sides[crosses]]))
    cover(crossed[order[::2]], places[order[::2]], places[order[1::2]])
    np.cumsum(changes, axis=1, out=changes)
    return changes[:, :width] > 0
