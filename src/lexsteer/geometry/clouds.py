"""Point clouds: one tree, or a sphere for each point if they move apart or have many axes."""

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.geometry.balls import Spheres


class Points(Spheres):
    """Rows are the points of a cloud: spheres without a radius."""

    name, singular, keys, is_one_body = "points", "point", ("point",), True

    def fault(self, rows: Floats, dimensions: int | None) -> str | None:
        return None

    def outlines(self, row: Floats, dimensions: int) -> list[Floats]:
        return [row[None]]

    def pieces(self, rows: Floats) -> Floats:
        """`(K, 1, 3)`, for points `(K, D)` with three axes at most."""
        return (rows if rows.shape[1] == 3 else np.pad(rows, ((0, 0), (0, 3 - rows.shape[1]))))[
            :, None
        ]
