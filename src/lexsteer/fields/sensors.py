"""Point clouds, poses and depth images, checked."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexsteer.core.arrays import Array, to_numpy, to_tensor
from lexsteer.core.errors import InputError, SensorError

MAX_POINTS = 20_000_000
_FURTHEST_LIKELY_DEPTH = 100.0


def checked_cloud(points: Array) -> NDArray[np.float32]:
    """`points` `(..., 3)` as rows `(P, 3)`, if there are any."""
    cloud = to_tensor(points, "points")
    if not cloud.numel():
        raise SensorError("The point cloud is empty. Check the sensor.")
    if cloud.ndim < 2 or cloud.shape[-1] != 3:
        raise InputError(
            f"points must have shape (P, 3), but have {tuple(cloud.shape)}. Pass x, y and z alone."
        )
    _refuse_large(cloud.numel() // 3)
    return cloud.reshape(-1, 3).float().cpu().numpy()


def checked_rigid(pose: object, name: str = "pose") -> NDArray[np.float64]:
    """`pose` as a transform `(4, 4)` that only turns and moves."""
    given = to_numpy(to_tensor(pose, name))
    if given.shape != (4, 4):
        raise InputError(f"{name} must be a 4 x 4 transform, but has shape {given.shape}.")
    if not np.isfinite(given).all():
        raise SensorError(f"The {name} is not finite. Check the localisation.")
    rotation = given[:3, :3]
    is_rotation = np.abs(rotation @ rotation.T - np.eye(3)).max() < 0.01 < np.linalg.det(rotation)
    if not is_rotation or given[3, :3].any():
        raise InputError(f"{name} must be a rotation with a translation in its last column.")
    return given


class DepthImage:
    """Depths `(H, W)` along a pinhole camera's axis. Its frame has x right, y down, z forward."""

    def __init__(self, depth: Array, intrinsics: object, pose: object) -> None:
        pixels = to_tensor(depth, "depth").cpu()
        pixels = pixels.squeeze(-1) if pixels.ndim == 3 else pixels
        if pixels.ndim != 2:
            raise InputError(f"depth must have shape (H, W), but has {tuple(pixels.shape)}.")
        if not pixels.is_floating_point():
            raise InputError(f"depth is {pixels.dtype}. Convert it to metres, as in depth / 1000.")
        _refuse_large(pixels.numel())
        self.depth = np.where(pixels > 0, pixels.float().numpy(), np.float32(np.nan))
        measured = self.depth[np.isfinite(self.depth)]
        if not len(measured):
            raise SensorError("Every depth is NaN, zero or infinite. Check the camera.")
        if measured.min() > _FURTHEST_LIKELY_DEPTH:
            raise InputError(f"The least depth is {measured.min():g}. Convert it to metres.")

        numbers = to_numpy(to_tensor(intrinsics, "intrinsics"))
        numbers = numbers[[0, 1, 0, 1], [0, 1, 2, 2]] if numbers.shape == (3, 3) else numbers
        if numbers.shape != (4,) or not (np.isfinite(numbers) & (numbers > 0)).all():
            raise InputError(
                f"intrinsics must be a 3 x 3 camera matrix or (fx, fy, cx, cy): {intrinsics!r}."
            )
        self._focal, self._centre = numbers[:2], numbers[2:]
        transform = checked_rigid(pose)
        self._rotation, self.position = transform[:3, :3], transform[:3, 3]

    def points(self) -> NDArray[np.float32]:
        """Each pixel's point `(H W, 3)` in the workspace; not finite where it has no depth."""
        rows, columns = np.ogrid[: self.depth.shape[0], : self.depth.shape[1]]
        right = (columns - self._centre[0]) / self._focal[0]
        down = (rows - self._centre[1]) / self._focal[1]
        points = np.empty((3, *self.depth.shape), dtype=np.float32)
        for axis, (a, b, c) in enumerate(self._rotation):
            rays = (a * right).astype(np.float32) + (b * down + c).astype(np.float32)
            with np.errstate(invalid="ignore"):
                points[axis] = rays * self.depth + np.float32(self.position[axis])
        return points.reshape(3, -1).T

    def hides(self, points: NDArray[Any], tolerance: float) -> NDArray[np.bool_]:
        """Which `points` `(P, 3)` it says nothing of: out of view, or behind what it shows."""
        local = (points - self.position) @ self._rotation
        distances = local[:, 2]
        places = local[:, :2] / distances[:, None].clip(min=1e-6) * self._focal + self._centre
        columns, rows = np.round(places).astype(np.intp).T
        height, width = self.depth.shape
        in_view = (
            (distances > 0) & (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        )
        seen = self.depth[rows.clip(0, height - 1), columns.clip(0, width - 1)]
        is_hidden: NDArray[np.bool_] = ~(in_view & (seen > distances - tolerance))
        return is_hidden


def _refuse_large(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"{count:,} points are over the limit of {MAX_POINTS:,}. Thin them out.")
