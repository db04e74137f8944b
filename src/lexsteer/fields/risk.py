"""Graded fields, and the risk under a robot's whole footprint."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from lexsteer.core import checks
from lexsteer.core.arrays import Array, Floats, Indices
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import lean_kernel
from lexsteer.fields.distance import signed_distance
from lexsteer.fields.grid import Field, Recipe
from lexsteer.fields.occupancy import OCCUPIED, OccupancyMap
from lexsteer.geometry.grids import Grid, Pose

_MAX_LEVELS = 9
_MAX_FOOTPRINT_CELLS = 1000


class RiskField(Field):
    """A risk of zero or more in each cell, usually up to 1.

    Args:
        cells: `(H, W)`; row 0 is at the bottom. NaN is unknown.
        resolution: The side of a cell.
        origin: `(x, y)` or `(x, y, yaw)` of the lower left corner.
        unknown: The risk of unknown cells.
        outside: The risk off the grid. Use 0 for a preference, such as lawn.
    """

    def __init__(
        self,
        cells: Array,
        resolution: float,
        origin: Iterable[float] = (0, 0, 0),
        *,
        unknown: float = 0.5,
        outside: float = 1.0,
    ) -> None:
        self.unknown = checks.non_negative(unknown, "unknown")
        self.outside = checks.non_negative(outside, "outside")
        super().__init__(cells, resolution, origin)

    @classmethod
    def from_map(
        cls, occupancy: OccupancyMap, *, unknown: float = 0.5, outside: float = 1.0
    ) -> Self:
        """A copy of a map's grades, as risks from 0 to 1."""
        risks = np.where(
            occupancy.cells < 0, np.float32(np.nan), occupancy.cells / np.float32(OCCUPIED)
        )
        return cls(risks, occupancy.resolution, occupancy.origin, unknown=unknown, outside=outside)

    @classmethod
    def ramp(cls, region: OccupancyMap, width: float = 0.35) -> Self:
        """A copy of a mask as a preference: 1 inside and 0 outside, blended over `width`."""
        inside = np.pad(region.cells >= region.threshold, 1)
        distances = signed_distance(inside)[1:-1, 1:-1] * region.resolution
        risks = (0.5 - distances / checks.positive(width, "width")).clip(0, 1)
        return cls(risks, region.resolution, region.origin, outside=0.0)

    @property
    def recipe(self) -> Recipe:
        return Footprint(0.0, 1.0, self.outside)

    def _convert(self, cells: NDArray[Any]) -> NDArray[Any]:
        risks = np.where(np.isnan(cells), self.unknown, cells).astype(np.float32)
        if not (risks.min() >= 0 and risks.max() < np.inf):
            raise InputError(
                "A RiskField's cells must be finite and zero or more, with NaN for unknown. "
                "For cells of 0, 100 and -1, use RiskField.from_map."
            )
        return risks


@dataclass(frozen=True)
class Footprint:
    """The recipe for the mean of the `worst` share of risks within `radius` of each cell.

    Its second layer is the guide: the same, but growing with the distance from the lowest risk,
    so that a plateau has a slope.
    """

    radius: float
    worst: float
    outside: float

    def __call__(self, cells: NDArray[Any], resolution: float, origin: Pose) -> Grid:
        reach = int(self.radius / resolution + 1e-9)
        if reach > _MAX_FOOTPRINT_CELLS:
            raise InputError(f"A footprint of {reach} cells is too wide. Is its radius in metres?")
        # The grid grows by the footprint's reach, since risk spills over the map's edge.
        padded = np.pad(cells, 2 * reach + 1, constant_values=self.outside)
        risks = self._worst_mean(padded, reach, resolution) if reach else padded
        least, most = risks.min(), risks.max()
        depth = (-signed_distance(risks > least)).clip(min=0) * resolution
        guide = risks + (most - least) * depth if most > least else risks
        x, y, yaw = origin
        shift, cos, sin = reach * resolution, np.cos(yaw), np.sin(yaw)
        corner = (x - shift * (cos - sin), y - shift * (sin + cos), yaw)
        return Grid.of(np.stack([risks, guide]), resolution, corner, 0.0)

    def _worst_mean(self, padded: NDArray[Any], reach: int, resolution: float) -> NDArray[Any]:
        """The mean of the worst share w is the least, over t, of t + mean(max(risk - t, 0)) / w.

        It is exact for up to nine distinct risks; with more, t is sampled, which errs slightly
        upwards.
        """
        offsets = np.arange(-reach, reach + 1) * resolution
        disc = np.hypot(offsets[:, None], offsets) <= self.radius + 1e-9
        levels = np.unique(padded)
        if len(levels) > _MAX_LEVELS:
            levels = np.linspace(levels[0], levels[-1], _MAX_LEVELS, dtype=np.float32)
        height, width = padded.shape
        risks = np.full((height - 2 * reach, width - 2 * reach), levels[-1])
        weight, sums = 1 / (disc.sum() * self.worst), np.zeros((len(disc) + 1, width + 1))
        for level in levels[:-1].tolist():
            _lower_to(np.ascontiguousarray(padded), level, disc.sum(axis=1), weight, sums, risks)
        return risks


@lean_kernel
def _lower_to(
    padded: NDArray[np.float32],
    level: float,
    chords: Indices,
    weight: float,
    sums: Floats,
    risks: NDArray[np.float32],
) -> None:
    """Lower `risks` to `level` plus `weight` times the excess over it in the disc around each cell.

    `chords` are the lengths of the disc's rows. `sums` is room for the running sums along as many
    rows of the map, and for one row of results.
    """
    size, excess = len(chords), sums[-1, : risks.shape[1]]
    for row in range(len(padded)):
        running, total = sums[row % size, 1:], 0.0
        for column in range(padded.shape[1]):
            total += max(padded[row, column] - level, 0.0)
            running[column] = total
        if row < size - 1:
            continue
        for column in range(len(excess)):
            excess[column] = 0.0
        for line in range(size):
            running = sums[(row + 1 + line) % size]
            left, right = (
                running[(size - chords[line]) // 2 :],
                running[(size + chords[line]) // 2 :],
            )
            for column in range(len(excess) if running[-1] > 0 else 0):
                # Reordered, a difference of two equal sums might not come out as zero.
                excess[column] += max(right[column] - left[column], 0.0)
        own = risks[row + 1 - size]
        for column in range(len(excess)):
            own[column] = min(own[column], level + weight * excess[column])
