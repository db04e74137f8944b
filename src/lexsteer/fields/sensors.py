"""Point clouds, poses and depth images, checked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from lexsteer.core.arrays import Array, to_numpy, to_tensor
from lexsteer.core.errors import InputError, SensorError

MAX_POINTS = 20_000_000
_MOST_OFF_CENTRE = 0.1  # of the image's width or height


def checked_cloud(points: Array) -> NDArray[np.float64]:
    """`points` `(..., 3)` as C-ordered rows `(P, 3)`, if there are any."""
    cloud = to_tensor(points, "points")
    if not cloud.numel():
        raise SensorError("The point cloud is empty. Check the sensor.")
    if cloud.ndim < 2 or cloud.shape[-1] != 3:
        raise InputError(
            f"points must have shape (P, 3), but have {tuple(cloud.shape)}. Pass x, y and z alone."
        )
    _refuse_large(cloud.numel() // 3)
    return np.ascontiguousarray(to_numpy(cloud.reshape(-1, 3)))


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


@dataclass(frozen=True, eq=False)
class DepthImage:
    """What a pinhole camera saw. Its frame has x right, y down and z forward.

    Attributes:
        depth: `(H, W)`, in metres along the axis. As in ROS's REP 117, NaN is no reading, infinity
            is nothing within range, and minus infinity is something too close to measure.
        lens: `(fx, fy, cx, cy)`, in pixels.
        pose: `(4, 4)`, from the camera's frame to the workspace.
    """

    depth: NDArray[np.float32]
    lens: NDArray[np.float64]
    pose: NDArray[np.float64]

    @classmethod
    def checked(cls, depth: Array, intrinsics: object, pose: object, *, is_cropped: bool) -> Self:
        """From what a user passes to `Volume.update_from_depth`."""
        pixels = _checked_depth(depth)
        lens = _checked_lens(intrinsics)
        if not is_cropped:
            _refuse_another_size(lens, *pixels.shape)
        return cls(pixels, lens, checked_rigid(pose))


def _checked_depth(depth: Array) -> NDArray[np.float32]:
    tensor = to_tensor(depth, "depth").cpu()
    tensor = tensor.squeeze(-1) if tensor.ndim == 3 else tensor
    if tensor.ndim != 2:
        raise InputError(f"depth must have shape (H, W), but has {tuple(tensor.shape)}.")
    if not tensor.is_floating_point():
        raise InputError(f"depth is {tensor.dtype}. Convert it to metres, as in depth / 1000.")
    _refuse_large(tensor.numel())
    pixels = tensor.float().contiguous().numpy()
    is_reading = (pixels > 0) | (pixels == -np.inf)
    if not is_reading.any():
        raise SensorError("Every depth is NaN or zero. Check the camera.")
    return np.where(is_reading, pixels, np.float32(np.nan))


def _checked_lens(intrinsics: object) -> NDArray[np.float64]:
    numbers = to_numpy(to_tensor(intrinsics, "intrinsics"))
    if numbers.shape in ((3, 3), (9,)):
        matrix = numbers.ravel()
        if np.allclose(matrix[[1, 3, 6, 7, 8]], [0, 0, 0, 0, 1], atol=1e-3):
            numbers = matrix[[0, 4, 2, 5]]
    if numbers.shape != (4,) or not (np.isfinite(numbers).all() and (numbers[:2] > 0).all()):
        raise InputError(
            "intrinsics must be (fx, fy, cx, cy), or the camera matrix [[fx, 0, cx], [0, fy, cy], "
            f"[0, 0, 1]], which may be nine numbers row by row. They are {intrinsics!r}."
        )
    return numbers


def _refuse_another_size(lens: NDArray[np.float64], height: int, width: int) -> None:
    """A camera's axis meets its image near the middle, which tells the size that it is for."""
    size = np.array([width, height])
    if (np.abs(lens[2:] - (size - 1) / 2) > _MOST_OFF_CENTRE * size + 0.5).any():
        raise InputError(
            f"The intrinsics suit an image of about {2 * lens[2]:.0f} x {2 * lens[3]:.0f} pixels, "
            f"but this one has {width} x {height}. Scale fx, fy, cx and cy with the image. If it "
            "was cut out of a larger one, subtract its corner from cx and cy and pass cropped=True."
        )


def _refuse_large(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"{count:,} points are over the limit of {MAX_POINTS:,}. Thin them out.")
