"""The ways in which policies write an orientation."""

import re
from typing import Any

import numpy as np
import scipy

from lexsteer.core import checks
from lexsteer.core.arrays import Floats, Numbers, Record, to_numpy
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inner
from lexsteer.geometry.rotations import Quaternion, about, after, inverse, normalised, of_axes
from lexsteer.geometry.triples import between, cross, dot, times

AXIS_ANGLE, XYZW, WXYZ, ROWS, COLUMNS, EULER = range(6)
_KINDS = {
    "axis_angle": (AXIS_ANGLE, 3),
    "quat_xyzw": (XYZW, 4),
    "quat_wxyz": (WXYZ, 4),
    "6d_rows": (ROWS, 6),
    "6d_columns": (COLUMNS, 6),
    "euler_xyz": (EULER, 3),
}
_EULER = re.compile(r"euler_([xyz]{3}|[XYZ]{3})")
_NOTATION = np.dtype(
    [
        ("scale", np.float64, (6,)),
        ("offset", np.float64, (6,)),
        ("axes", np.int64, (3,)),  # of Euler angles
        ("are_moving", np.int64),  # whether each of those is turned by the angles before it
        ("kind", np.int64),
    ]
)


class Notation:
    """How an orientation is written, and in which units.

    Attributes:
        size: How many numbers it has.
        record: `(1,)`, for `read_turn`.
    """

    def __init__(self, name: str, scale: Numbers, offset: Numbers) -> None:
        euler = _EULER.fullmatch(name) if isinstance(name, str) else None
        self._axes: Any = euler[1] if euler and not re.search(r"(.)\1", euler[1]) else ""
        checks.one_of("euler_xyz" if self._axes else name, "rotation", _KINDS)
        self.name, (self.kind, self.size) = name, _KINDS["euler_xyz" if self._axes else name]
        self.scale, self.offset = self._for_each(scale, "scale"), self._for_each(offset, "offset")
        if not self.scale.all():
            raise InputError("rotation_scale must not be zero. To never edit it, pass max_turn=0.")
        self.record = record = np.zeros(1, _NOTATION)
        record["scale"][0, : self.size], record["offset"][0, : self.size] = self.scale, self.offset
        record["axes"] = ["xyz".index(axis) for axis in self._axes.lower() or "xyz"]
        record["are_moving"], record["kind"] = self._axes.isupper(), self.kind

    def written(self, quaternions: Floats, near: Floats | None = None) -> Floats:
        """`(N, size)`: the actions for `quaternions` `(N, 4)`, in a form `near` to others."""
        turns = scipy.spatial.transform.Rotation.from_quat(quaternions)
        if self.kind in (ROWS, COLUMNS):
            matrices = turns.as_matrix()
            values = (matrices if self.kind == ROWS else matrices.swapaxes(1, 2))[:, :2].reshape(
                -1, 6
            )
        elif self.kind in (XYZW, WXYZ):
            values = np.roll(turns.as_quat(), self.kind == WXYZ, axis=1)
        else:
            values = turns.as_euler(self._axes) if self._axes else turns.as_rotvec()
        if near is not None:
            values = self._nearest_form(values, self.offset + self.scale * near)
        actions: Floats = (values - self.offset) / self.scale
        return actions

    def _nearest_form(self, values: Floats, near: Floats) -> Floats:
        """A controller that blends the numbers of two rows must not swing round between them."""
        if self.kind == EULER:
            return np.asarray(values + 2 * np.pi * np.round((near - values) / (2 * np.pi)))
        other = -values if self.size == 4 else values
        if self.kind == AXIS_ANGLE:
            angles = np.linalg.norm(values, axis=1, keepdims=True)
            other = values * (1 - 2 * np.pi / np.where(angles > 0, angles, np.inf))
        is_nearer = np.linalg.norm(other - near, axis=1) < np.linalg.norm(values - near, axis=1)
        return np.where(is_nearer[:, None], other, values)

    def _for_each(self, value: Numbers, role: str) -> Floats:
        numbers = to_numpy(value, f"rotation_{role}").ravel()
        if len(numbers) not in (1, self.size) or not np.isfinite(numbers).all():
            raise InputError(f"rotation_{role} must be one finite number, or {self.size} of them.")
        return numbers + np.zeros(self.size)


@inner
def read_turn(notation: Record, numbers: Floats, channel: int, nudge: float) -> Quaternion:
    """The rotation that `numbers` stand for, with `nudge` added to one `channel`."""
    last, scale, offset, kind = (
        len(numbers) - 1,
        notation["scale"],
        notation["offset"],
        notation["kind"],
    )
    a = b = c = d = e = f = 0.0
    for k in range(6):
        value = offset[k] + scale[k] * (numbers[min(k, last)] + (nudge if k == channel else 0.0))
        a, b, c, d, e, f = b, c, d, e, f, value
    if kind == AXIS_ANGLE:
        return about((a, b, c))
    if kind == XYZW or kind == WXYZ:  # noqa: SIM109
        return normalised((a, b, c, d) if kind == XYZW else (b, c, d, a))
    if kind == EULER:
        turn = (0.0, 0.0, 0.0, 1.0)
        for axis in notation["axes"]:
            own = about((a * (axis == 0), a * (axis == 1), a * (axis == 2)))
            turn, a, b = after(turn, own) if notation["are_moving"] else after(own, turn), b, c
        return turn
    x = times((a, b, c), 1 / np.sqrt(a * a + b * b + c * c))
    y = between((d, e, f), x, -dot(x, (d, e, f)))
    y = times(y, 1 / np.sqrt(dot(y, y)))
    turn = of_axes(x, y, cross(x, y))
    return turn if kind == COLUMNS else inverse(turn)
