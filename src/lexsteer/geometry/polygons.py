"""Polygons in the plane of the first two axes. In space, they reach up and down without end."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats, Records, to_numpy
from lexsteer.core.errors import InputError
from lexsteer.geometry.shape import POLYGON
from lexsteer.geometry.surfaces import Surface
from lexsteer.geometry.trees import Forest

_FORM = "Give each polygon as three or more corners (x, y), in order."


class Polygons(Surface):
    """Rows are x and y of each corner in turn. One with fewer corners repeats its last."""

    name, singular, code, keys, vectors = "polygons", "polygon", POLYGON, ("corners",), 1

    def fits(self, width: int, dimensions: int) -> bool:
        return dimensions >= 2

    def widths(self, dimensions: int) -> tuple[int, ...]:
        return ()

    def row_of(self, shape: Mapping[str, Any], place: str, dimensions: int | None) -> Floats:
        corners = to_numpy(shape["corners"], place) if shape.keys() == {"corners"} else np.zeros(0)
        if corners.shape[1:] != (2,) or len(corners) < 3:
            raise InputError(f"{place} is {shape!r:.80}. {_FORM}")
        return corners.ravel()

    def table_of(self, rows: list[Floats]) -> Floats:
        widest = max(map(len, rows))
        return np.array([np.append(row, np.resize(row[-2:], widest - len(row))) for row in rows])

    def flattened(self, tables: Floats) -> Floats:
        if tables.ndim not in (3, 4) or tables.shape[-1] != 2 or tables.shape[-2] < 3:
            raise InputError(f"polygons have the shape {tables.shape[1:]}. {_FORM}")
        return tables.reshape(len(tables), -1, 2 * tables.shape[-2])

    def write(self, rows: Floats, dimensions: int, obstacles: Records) -> None:
        corners = rows.reshape(*rows.shape[:-1], -1, 2)
        obstacles["low"][..., :2], obstacles["high"][..., :2] = corners.min(-2), corners.max(-2)

    def tree(self, row: Floats) -> Forest:
        loop = np.pad(self.outlines(row, 2)[0], ((0, 0), (0, 1)))
        is_edge = (loop[:-1] != loop[1:]).any(axis=1)
        is_edge[0] = True
        return Forest.of(np.stack([loop[:-1], loop[1:]], axis=1)[is_edge])

    def outlines(self, row: Floats, dimensions: int) -> list[Floats]:
        return [np.pad(np.append(row, row[:2]).reshape(-1, 2), ((0, 0), (0, dimensions - 2)))]
