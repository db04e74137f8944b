"""Obstacles in space, from a depth camera or a point cloud."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexsteer.core import checks
from lexsteer.core.arrays import Array, to_numpy, to_tensor
from lexsteer.core.errors import InputError, SensorError
from lexsteer.fields.distance import MAX_REACH, VoxelDistance
from lexsteer.fields.grid import Field, Recipe, refuse_large
from lexsteer.fields.sensors import DepthImage, checked_cloud

Indices = NDArray[np.intp]


class Volume(Field):
    """Voxels `(X, Y, Z)` in an axis-aligned box. Give it to `Clearance` as its map.

    Called with points, it gives their signed distance to what was seen, right to one voxel.
    Whatever lies outside the box is ignored. It cannot be used before its first update.

    Args:
        low: The box's lowest corner `(x, y, z)`, and `high` its highest.
        resolution: The side of a voxel.
        max_distance: Greater distances are reported as this. The time of an update grows with it.
        thickness: A sensor sees only surfaces, so this much behind each one counts as solid.
    """

    DIMENSIONS = 3

    def __init__(
        self,
        low: object,
        high: object,
        resolution: float = 0.01,
        *,
        max_distance: float = 0.3,
        thickness: float = 0.05,
    ) -> None:
        corners = to_numpy(to_tensor([low, high], "low and high"))
        if corners.shape != (2, 3) or not (np.isfinite(corners) & (corners[0] < corners[1])).all():
            raise InputError(f"low and high must be (x, y, z), with low < high: {low}, {high}.")
        resolution = checks.positive(resolution, "resolution")
        self.max_distance = checks.positive(max_distance, "max_distance")
        if self.max_distance > MAX_REACH * resolution:
            raise InputError(f"max_distance may be {MAX_REACH} voxels at most. Lower it.")
        self.thickness = checks.non_negative(thickness, "thickness")
        shape = tuple(
            int(size) for size in np.ceil(np.diff(corners, axis=0)[0] / resolution - 1e-6)
        )
        refuse_large(shape)
        super().__init__(np.zeros(shape, dtype=bool), resolution, corners[0])
        self._blank = self.cells
        self._surface: Indices = np.empty(0, dtype=np.intp)

    def update_from_depth(
        self,
        depth: Array,
        intrinsics: object,
        pose: object,
        *,
        exclude: object = None,
        margin: float = 0.02,
        remember: bool = True,
    ) -> None:
        """Take the obstacles from one depth image. Pixels that are NaN or zero are ignored.

        Args:
            depth: `(H, W)`, along the optical axis, in metres.
            intrinsics: The camera matrix `(3, 3)`, or `(fx, fy, cx, cy)`.
            pose: `(4, 4)`, from the camera's frame (x right, y down, z forward) to the workspace.
            exclude: Spheres `(K, 4)` that are no obstacle: the arm and what it holds, as
                `Kinematics.spheres_at` gives them. So is all within `margin` of them.
            remember: Keep what an earlier image showed and this one cannot, such as an obstacle
                that is now behind the arm.

        Raises:
            SensorError: The image shows nothing in the box. The volume stays as it was.
        """
        image = DepthImage(depth, intrinsics, pose)
        surface = self._voxels_seen(image.points())
        if remember:
            hidden = image.hides(self._centres(self._surface), self.resolution)
            surface = np.union1d(surface, self._surface[hidden])
        self._fill(surface, image.position, exclude, margin)

    def update_from_points(
        self,
        points: Array,
        *,
        viewpoint: object = None,
        exclude: object = None,
        margin: float = 0.02,
    ) -> None:
        """Replace the obstacles with a cloud `(P, 3)` in the workspace; NaN points are ignored.

        `thickness` needs the sensor's `viewpoint` `(3,)`. The rest is as in `update_from_depth`.
        """
        source = None if viewpoint is None else to_numpy(to_tensor(viewpoint, "viewpoint"))
        if source is not None and (source.shape != (3,) or not np.isfinite(source).all()):
            raise InputError(f"viewpoint must be a finite (x, y, z), but is {viewpoint!r}.")
        self._fill(self._voxels_seen(checked_cloud(points)), source, exclude, margin)

    @property
    def recipe(self) -> Recipe:
        if self.cells is self._blank:
            raise SensorError(
                "This Volume has seen nothing yet. Call update_from_depth or update_from_points."
            )
        return VoxelDistance(self.max_distance)

    def region(self, *, as_obstacles: bool) -> Recipe:
        """How a cost reads this volume: the same for obstacles and for a mask."""
        return self.recipe

    def marked_cells(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        centres = self._centres(np.flatnonzero(self.cells))
        return centres, np.ones(len(centres))

    def _convert(self, cells: NDArray[Any]) -> NDArray[Any]:
        return cells.astype(bool)

    def _fill(
        self, surface: Indices, viewpoint: NDArray[Any] | None, exclude: object, margin: float
    ) -> None:
        spheres = _checked_spheres(exclude, checks.non_negative(margin, "margin"))
        surface = surface[_are_outside(self._centres(surface), spheres)]
        solid = np.zeros(self.cells.size, dtype=bool)
        if viewpoint is not None and len(surface):
            centres = self._centres(surface)
            rays = centres - viewpoint
            rays /= np.linalg.norm(rays, axis=1, keepdims=True).clip(min=1e-9)
            depths = np.arange(0, self.thickness, self.resolution / 2)[:, None, None]
            behind = self._voxels_of((centres + depths * rays).reshape(-1, 3))
            solid[behind[_are_outside(self._centres(behind), spheres)]] = True
        solid[surface] = True
        self.update(solid.reshape(self.cells.shape))
        self._surface = surface

    def _voxels_seen(self, points: NDArray[Any]) -> Indices:
        voxels = self._voxels_of(points)
        if not len(voxels):
            raise SensorError(
                f"None of the {len(points)} points is a number within the volume's box. Check the "
                "sensor and its pose, and that lengths are in metres."
            )
        return voxels

    def _voxels_of(self, points: NDArray[Any]) -> Indices:
        """The flat index of each voxel that holds any of `points` `(P, 3)`."""
        places = (points.T - np.array(self.origin, dtype=points.dtype)[:, None]) / self.resolution
        is_inside = ((places >= 0) & (places < np.array(self.cells.shape)[:, None])).all(axis=0)
        is_hit = np.zeros(self.cells.shape, dtype=bool)
        is_hit[tuple(places.compress(is_inside, axis=1).astype(np.intp))] = True
        return np.flatnonzero(is_hit)

    def _centres(self, voxels: Indices) -> NDArray[np.float64]:
        cells = np.column_stack(np.unravel_index(voxels, self.cells.shape))
        centres: NDArray[np.float64] = self.origin + self.resolution * (cells + 0.5)
        return centres


def _checked_spheres(spheres: object, margin: float) -> NDArray[np.float64]:
    table = np.empty((0, 4)) if spheres is None else to_numpy(to_tensor(spheres, "exclude"))
    if table.ndim != 2 or table.shape[1] != 4 or not np.isfinite(table).all():
        raise InputError(f"exclude must be finite rows of (x, y, z, radius): {table.shape}.")
    return np.column_stack([table[:, :3], table[:, 3] + margin])


def _are_outside(points: NDArray[Any], spheres: NDArray[Any]) -> NDArray[np.bool_]:
    x, y, z = np.ascontiguousarray(points.T)
    is_outside = np.ones(len(points), dtype=bool)
    for a, b, c, radius in spheres:
        is_outside &= (x - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 > radius**2
    return is_outside
