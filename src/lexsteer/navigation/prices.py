"""What it costs to drive through each cell of an area, with the priority order built in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from lexsteer.costs import FootprintRisk
from lexsteer.fields.risk import RiskField
from lexsteer.navigation.canvas import Block
from lexsteer.navigation.poses import Floats

PRIORITY = 1000.0
"""One metre at full risk outweighs this many metres of every level below it."""
ELBOW_ROOM = 0.7
"""In metres beyond the radius. Nearer to a step, a metre counts up to three times."""


class Area(NamedTuple):
    """A block of square cells in the world."""

    block: Block
    resolution: float

    @property
    def origin(self) -> Floats:
        """The lower left corner `(x, y)`."""
        return np.array([self.block.column * self.resolution, self.block.row * self.resolution])

    def cells_of(self, points: Floats) -> tuple[Any, Any]:
        """The rows and columns of `points` `(..., 2)`; the nearest ones for points outside."""
        cells = np.floor((points - self.origin) / self.resolution).astype(np.intp)
        return cells[..., 1].clip(0, self.block.height - 1), cells[..., 0].clip(
            0, self.block.width - 1
        )

    def centres(self, cells: NDArray[np.intp]) -> Floats:
        """The places `(..., 2)` of `(row, column)` cells `(..., 2)`."""
        return self.origin + self.resolution * (cells[..., ::-1] + 0.5)


class PreferencePrices:
    """The preferences' share of the prices. It is kept until the area or one of them changes."""

    def __init__(self, fields: Sequence[RiskField], radius: float) -> None:
        self.fields, self.radius = fields, radius
        self._known: tuple[Area | None, list[NDArray[Any]], Floats] = (None, [], np.zeros(()))

    def over(self, area: Area) -> Floats:
        """`(H, W)`: each level's footprint risk, `PRIORITY` times as heavy as the next one's."""
        cells = [field.cells for field in self.fields]
        known_area, known_cells, prices = self._known
        if area != known_area or any(a is not b for a, b in zip(cells, known_cells, strict=True)):
            places = area.centres(np.moveaxis(np.indices(area.block[2:]), 0, -1))
            prices = np.zeros(area.block[2:])
            for field in self.fields:
                risks = FootprintRisk(field, radius=self.radius)(
                    torch.from_numpy(places[..., None, :])
                )
                greatest = max(float(field.cells.max()), field.outside) or 1.0
                prices = PRIORITY * (prices + risks.numpy() / greatest)
            self._known = (area, cells, prices)
        return prices


def driving_prices(clearance: Floats, radius: float) -> Floats:
    """One for each metre, more where it is tight, and infinite where the robot does not fit."""
    prices: Floats = np.maximum(3 - 2 / ELBOW_ROOM * (clearance - radius), 1)
    prices[clearance < radius - 1e-9] = np.inf
    return prices
