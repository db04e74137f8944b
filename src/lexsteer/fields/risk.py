"""Graded fields, and the risk under a robot's whole footprint."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from typing_extensions import Self

from lexsteer.core import checks
from lexsteer.core.arrays import Array
from lexsteer.core.errors import InputError
from lexsteer.fields.distance import signed_distance
from lexsteer.fields.grid import Field, Recipe
from lexsteer.fields.occupancy import OCCUPIED, OccupancyMap
from lexsteer.geometry.grids import Grid, Pose

_MAX_LEVELS = 9
_FFT_NOISE = 1e-5  # of the greatest risk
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

        That is one convolution for each t, whatever the footprint's size. It is exact for up to
        nine distinct risks; with more, t is sampled, which errs slightly upwards.
        """
        offsets = np.arange(-reach, reach + 1) * resolution
        disc = (np.hypot(offsets[:, None], offsets) <= self.radius + 1e-9).astype(np.float32)
        levels = np.unique(padded)
        if len(levels) > _MAX_LEVELS:
            levels = np.linspace(levels[0], levels[-1], _MAX_LEVELS, dtype=np.float32)
        size = [scipy.fft.next_fast_len(side, real=True) for side in padded.shape]
        kernel = scipy.fft.rfft2(disc / (disc.sum() * self.worst), size)
        valid = tuple(slice(2 * reach, side) for side in padded.shape)
        risks = np.full_like(padded[valid], levels[-1])
        for level in levels[:-1]:
            excess = scipy.fft.irfft2(
                scipy.fft.rfft2((padded - level).clip(min=0), size) * kernel, size
            )[valid]
            excess[excess < _FFT_NOISE * levels[-1]] = 0
            np.minimum(risks, level + excess, out=risks)
        return risks
