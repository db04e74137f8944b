"""Occupancy maps, as ROS keeps them."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lexsteer.core import checks
from lexsteer.core.arrays import Array
from lexsteer.core.errors import InputError
from lexsteer.fields.distance import SignedDistance
from lexsteer.fields.grid import Field, Recipe

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
Verdict = Literal["occupied", "free"] | None


class OccupancyMap(Field):
    """Cells of 0 (free), 100 (occupied), -1 (unknown) or a grade between; row 0 at the bottom.

    Called with points, it gives their signed distance to the obstacles: right to half a cell
    outside them, and to one cell inside.

    Args:
        cells: `(H, W)`. Booleans serve too: true is occupied.
        resolution: The side of a cell.
        origin: `(x, y)` or `(x, y, yaw)` of the lower left corner.
        threshold: Cells from this grade up count as occupied.
        unknown: How unknown cells count. None leaves it to the cost: they are occupied for
            `Clearance`, and free for the costs that read the map as a mask, such as `KeepOut`.
        outside: The same for places off the map.
    """

    def __init__(
        self,
        cells: Array,
        resolution: float,
        origin: Iterable[float] = (0, 0, 0),
        *,
        threshold: int = 1,
        unknown: Verdict = None,
        outside: Verdict = None,
    ) -> None:
        self.threshold = checks.whole_number(threshold, "threshold", least=1)
        if self.threshold > OCCUPIED:
            raise InputError(f"threshold must be a grade from 1 to 100, but is {threshold}.")
        for name, verdict in (("unknown", unknown), ("outside", outside)):
            if verdict is not None:
                checks.one_of(verdict, name, ("occupied", "free"))
        self.unknown, self.outside = unknown, outside
        super().__init__(cells, resolution, origin)

    @property
    def recipe(self) -> Recipe:
        return self.region(as_obstacles=True)

    def region(self, *, as_obstacles: bool) -> SignedDistance:
        """How a cost reads this map, as obstacles or as a mask."""
        outside, unknown = (
            as_obstacles if verdict is None else verdict == "occupied"
            for verdict in (self.outside, self.unknown)
        )
        return SignedDistance(outside, unknown, self.threshold)

    def _convert(self, cells: NDArray[Any]) -> NDArray[Any]:
        if cells.dtype == bool:
            return np.asarray(cells.astype(np.int8) * np.int8(OCCUPIED))
        if not (cells.min() >= UNKNOWN and cells.max() <= OCCUPIED and (cells % 1 == 0).all()):
            raise InputError(
                "An OccupancyMap's cells must be whole numbers from -1 to 100, but range from "
                f"{cells.min()} to {cells.max()}. For probabilities, use ls.fields.RiskField."
            )
        return cells.astype(np.int8)
