"""From returns to the height of each cell, and from heights to steps. Lengths are in metres."""

import numpy as np
from numpy.typing import NDArray

from lexsteer.core.kernels import kernel
from lexsteer.fields.distance import nearest_seeds
from lexsteer.navigation.poses import Floats

Cells = NDArray[np.float32]

GROUND, FOOT, EDGE = 0, 1, 2
"""The kinds of cell. A step lies within an `EDGE` cell; the lower cell beside it is its `FOOT`."""


@kernel
def sort_into_cells(
    points: Floats,
    is_wall: NDArray[np.bool_],
    to_window: Floats,
    ceiling: float,
    bottoms: Cells,
    tops: Cells,
    walls: NDArray[np.bool_],
) -> int:
    """Note each cell's lowest and highest point, or its wall. Returns how many points were used.

    `to_window` `(3, 4)` takes `points` `(P, 3)` to a column, a row and a height.
    """
    count = 0
    for index in range(len(points)):
        x, y, z = points[index, 0], points[index, 1], points[index, 2]
        across = to_window[0, 0] * x + to_window[0, 1] * y + to_window[0, 2] * z + to_window[0, 3]
        up = to_window[1, 0] * x + to_window[1, 1] * y + to_window[1, 2] * z + to_window[1, 3]
        height = to_window[2, 0] * x + to_window[2, 1] * y + to_window[2, 2] * z + to_window[2, 3]
        is_inside = 0 <= up < tops.shape[0] and 0 <= across < tops.shape[1]
        if is_inside and -np.inf < height < ceiling and (x != 0 or y != 0):
            count += 1
            row, column = int(up), int(across)
            if is_wall[index]:
                walls[row, column] = True
                continue
            if not tops[row, column] >= height:
                tops[row, column] = height
            if not bottoms[row, column] <= height:
                bottoms[row, column] = height
    return count


def kinds_of(
    heights: Cells, resolution: float, *, step: float, max_slope: float, max_gap: float
) -> Cells:
    """The kind of each cell of `heights` `(H, W)`. NaN is unknown in both."""
    kinds, nearest = np.empty_like(heights), nearest_seeds(~np.isnan(heights))
    _classify(heights, nearest, step, max_slope * resolution, max_gap / resolution, kinds)
    return kinds


@kernel
def _classify(
    heights: Cells, nearest: NDArray[np.int32], step: float, slope: float, gap: float, kinds: Cells
) -> None:
    """Compare cells by their `nearest` points' heights. `slope` and `gap` count in cells."""
    height, width = heights.shape
    filled = np.empty_like(heights)
    for row in range(height):
        for column in range(width):
            filled[row, column] = heights[nearest[0, row, column], nearest[1, row, column]]
    holds_step = np.zeros(filled.shape, dtype=np.bool_)
    for row in range(height):
        for column in range(width):
            low = high = own = filled[row, column]
            left, right = max(column - 1, 0), min(column + 1, width - 1)
            for i in range(max(row - 1, 0), min(row + 2, height)):
                a, b, c = filled[i, left], filled[i, column], filled[i, right]
                low, high = min(low, a, b, c), max(high, a, b, c)
            source_row, source_column = nearest[0, row, column], nearest[1, row, column]
            away = np.sqrt((source_row - row) ** 2 + (source_column - column) ** 2)
            kind = np.nan if away > gap + 1e-9 or high - low >= step else float(GROUND)
            # A change that is found in a gap lies between points on either side of it.
            if high - low >= step and high - low > slope * 2 * (away + 1):
                is_foot = high - own >= step and own - low < step / 2
                if away <= 2 * gap + 1e-9:
                    kind = FOOT if is_foot else EDGE
                # However wide the gap, the upper point is on a wall, or the last before a drop.
                if own - low >= max(step, slope * 2 * (away + 1)):
                    holds_step[source_row, source_column] = True
            kinds[row, column] = kind
    for row in range(height):
        for column in range(width):
            if holds_step[row, column]:
                kinds[row, column] = EDGE
