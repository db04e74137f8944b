"""The paper's feasibility field, built online from point clouds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from lexsteer.core import checks
from lexsteer.core.arrays import Array
from lexsteer.core.errors import SensorError
from lexsteer.fields.grid import refuse_large
from lexsteer.fields.risk import RiskField
from lexsteer.fields.sensors import checked_cloud
from lexsteer.navigation.canvas import Block, Canvas
from lexsteer.navigation.poses import Floats, checked_transform

_LEAST_POINTS = 10
# A cell that reads lower than before sinks by this share, so that what has left is forgotten
# within a few scans, while one ray that slips past a post does not erase it.
_SINKING = 0.4


class TerrainMap:
    """Where a wheeled robot can drive, as far as its range sensor has seen. Lengths are in metres.

    It keeps the highest point of every cell. A rise or a drop of `step` or more has a risk of 1,
    ground that was seen has 0, and what is occluded or out of range is unknown.

    Args:
        step: The lowest step that the robot must not drive over.
        max_slope: Where rays fall far apart, a change of height that is gentler than this rise
            per metre may be a ramp, and stays unknown until it is seen closer.
        headroom: Points higher than this above the robot's ground are overhead, and are ignored.
        max_gap: Cells this near to a point count as seen. It bridges the gaps between rays.
        unknown: The risk of unknown cells.
        reach: `field` and each scan's update extend this far from the robot.
        resolution: The side of a cell.

    Attributes:
        field: The `RiskField` around the robot, in the world's frame, for `FootprintRisk`. Every
            scan updates it in place.
        visited: `(K, 2)`: the two corners around every place that a scan was taken from, if any.
    """

    def __init__(
        self,
        *,
        step: float = 0.10,
        max_slope: float = 0.15,
        headroom: float = 1.5,
        max_gap: float = 0.35,
        unknown: float = 0.1,
        reach: float = 7.0,
        resolution: float = 0.1,
    ) -> None:
        self.step = checks.positive(step, "step")
        self.max_slope = checks.non_negative(max_slope, "max_slope")
        self.headroom = checks.positive(headroom, "headroom")
        self.max_gap = checks.non_negative(max_gap, "max_gap")
        self.reach = checks.positive(reach, "reach")
        self.resolution = checks.positive(resolution, "resolution")
        self._side = 2 * int(np.ceil(self.reach / self.resolution))
        refuse_large((self._side, self._side))
        blank = np.full((self._side, self._side), np.nan, dtype=np.float32)
        self.field = RiskField(blank, self.resolution, unknown=unknown, outside=unknown)
        self.visited = np.empty((0, 2))
        self._heights, self._risks = Canvas(), Canvas()

    def add_scan(self, points: Array, pose: object) -> None:
        """Add returns `(P, 3)` in the robot's frame, whose origin is on the ground below it.

        `pose` is the transform `(4, 4)` from that frame to the world's, or on level ground
        `(x, y, yaw)`. Points that are not finite are rays without a return, and so are zeros.

        Raises:
            SensorError: The scan or the pose shows nothing usable. The map stays as it was.
        """
        transform = checked_transform(pose)
        corner = np.floor(transform[1::-1, 3] / self.resolution).astype(np.intp) - self._side // 2
        window = Block.between(corner, corner + self._side)
        origin = (window.column * self.resolution, window.row * self.resolution)
        tops = self._tops(checked_cloud(points), transform, origin)

        heights = self._heights.read(window)
        heights = np.fmax(
            tops, np.where(np.isnan(tops), heights, heights + _SINKING * (tops - heights))
        )
        middle = (self._side // 2,) * 2
        if np.isnan(heights[middle]):  # No sensor sees the ground under its own robot.
            heights[middle] = transform[2, 3]
        self._heights.write(window, heights)
        risks = self._risks_of(heights)
        # The outermost cells lack the neighbours beyond them, so they keep what was known.
        inner = Block.between(corner + 1, corner + self._side - 1)
        self._risks.write(inner, risks[1:-1, 1:-1])
        self.field.update(risks, origin=origin)
        places = np.vstack([self.visited, transform[:2, 3]])
        self.visited = np.array([places.min(0), places.max(0)])

    def clearance(self, points: Floats) -> Floats:
        """The distance `(...)` from `points` `(..., 2)` to the nearest step within reach."""
        steps = self.field.origin[:2] + self.resolution * (
            np.argwhere(self.field.cells == 1)[:, ::-1] + 0.5
        )
        distances = np.linalg.norm(np.asarray(points)[..., None, :] - steps, axis=-1)
        nearest: Floats = distances.min(axis=-1, initial=np.inf)
        return nearest

    def risks(self, block: Block) -> NDArray[np.float32]:
        """Everything seen so far within `block`: 1 at a step, 0 on free ground, NaN if unknown."""
        return self._risks.read(block)

    def _tops(
        self, points: NDArray[Any], transform: Floats, origin: tuple[float, float]
    ) -> NDArray[np.float32]:
        """The highest point in each cell of the window at `origin`, or NaN."""
        # Relative to the window, float32 serves even for UTM coordinates.
        shift = (transform[:3, 3] - (*origin, 0)).astype(np.float32)
        with np.errstate(invalid="ignore", over="ignore"):
            x, y, z = transform[:3, :3].astype(np.float32) @ points.T + shift[:, None]
        side = self._side * self.resolution
        is_usable = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < side)
        is_usable &= (z < shift[2] + self.headroom) & (z > -np.inf)
        is_usable &= (points[:, 0] != 0) | (points[:, 1] != 0)
        if (count := np.count_nonzero(is_usable)) < _LEAST_POINTS:
            raise SensorError(
                f"Only {count} of the scan's {len(points)} points are finite and within "
                f"{self.reach:g} m. Check the sensor, and that its points are in metres."
            )
        rows, columns = (
            (part[is_usable] / self.resolution).astype(np.intp).clip(max=self._side - 1)
            for part in (y, x)
        )
        tops = np.full(self._side**2, np.nan, dtype=np.float32)
        np.fmax.at(tops, rows * self._side + columns, z[is_usable])
        return tops.reshape(self._side, self._side)

    def _risks_of(self, heights: NDArray[np.float32]) -> NDArray[np.float32]:
        gaps, nearest = ndimage.distance_transform_edt(np.isnan(heights), return_indices=True)
        gaps *= self.resolution
        changes = _local_range(heights[tuple(nearest)])
        is_abrupt = changes >= self.step
        # A change that is found in a gap lies between points on either side of it.
        is_step = is_abrupt & (changes > self.max_slope * 2 * (gaps + self.resolution))
        is_step &= gaps <= 2 * self.max_gap
        is_unknown = is_abrupt | (gaps > self.max_gap)
        return np.where(is_step, 1, np.where(is_unknown, np.nan, 0)).astype(np.float32)


def _local_range(heights: NDArray[np.float32]) -> NDArray[np.float32]:
    """The highest minus the lowest of each 3 x 3 cells; five times as quick as SciPy's filters."""
    high = low = np.pad(heights, 1, mode="edge")
    for _ in range(2):  # Along the rows, and then along the columns.
        high = np.maximum(np.maximum(high[:-2], high[2:]), high[1:-1]).T
        low = np.minimum(np.minimum(low[:-2], low[2:]), low[1:-1]).T
    return high - low
