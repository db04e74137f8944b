"""Keeping what the hand holds upright."""

import math
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats, Records
from lexsteer.core.context import Argument
from lexsteer.core.cost import KernelCost, Level, Score, guide_of_worst
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.arm import bulge_to, carried_between
from lexsteer.geometry.triples import Triple, between

_PRECISION = 1e-3  # radians, of the tilt between two rows
_MOST_PARTS = 256


class Upright(KernelCost):
    """The greatest tilt beyond `max_tilt`, in radians. Its target is 0.

    It reads the decoder's "rotation" `(..., T, 3, 3)`, from the tip's frame to the workspace's.

    Args:
        axis: The direction `(3,)` in the tip's frame that should point up, such as a cup's axis.
        up: That direction in the workspace.
    """

    target: float | None = 0.0
    reads, has_guide, waypoint_axes = "rotation", True, 2
    single = non_negative = ("max_tilt",)

    def __init__(
        self, axis: Argument = (0, 0, 1), *, max_tilt: Argument = 0.0, up: Argument = (0, 0, 1)
    ) -> None:
        super().__init__(axis=axis, max_tilt=max_tilt, up=up)

    def check(self, name: str, values: Floats, label: str) -> None:
        super().check(name, values, label)
        if name != "max_tilt" and (values.shape[1:] != (3,) or not values.any(axis=1).all()):
            raise InputError(f"{label} must be a direction (x, y, z), not all zero.")

    def prepare(self, level: Level) -> tuple[Score, tuple[Any, ...]]:
        if level.output.shape != (3, 3):
            raise InputError(f'{level.owner} needs rotations (T, 3, 3). Put it on="rotation".')
        axis, up, max_tilt = (
            self.need(name, level.context, level.owner) for name in ("axis", "up", "max_tilt")
        )
        axis, up = (vector / np.linalg.norm(vector, axis=1, keepdims=True) for vector in (axis, up))
        way = (level.first, level.has_lead_in, *level.arcs)
        return _tilt, (axis, up, max_tilt, level.new_scratch(4), *way)


@inner
def _tilt(
    rotations: Floats,
    times: Floats,
    target: float,
    gradient: Floats,
    axis: Floats,
    up: Floats,
    max_tilt: float,
    scratch: Floats,
    first_row: int,
    has_lead_in: bool,
    joints: Records | None,
    axes: Any,
    levers: Any,
    values: Any,
    bends: Any,
) -> tuple[float, float]:
    excess, slopes, worst = scratch[0, : len(rotations)], scratch[1:], -np.inf
    for row in range(len(rotations)):
        r = rotations[row]
        direction = (_dot(r, axis), _dot(r[3:], axis), _dot(r[6:], axis))
        tilt, slope = _angle(direction, up)
        if joints is not None:  # noqa: SIM102 (Numba leaves out a branch that tests for None alone.)
            if row or has_lead_in:
                swung, by_swing = _worst_swing(
                    axis, up, first_row + row, joints, axes, levers, values, bends
                )
                if swung > tilt:
                    tilt, slope = swung, by_swing
        excess[row], worst = tilt - max_tilt, max(worst, tilt - max_tilt)
        slopes[0, row], slopes[1, row], slopes[2, row] = slope
    guide = guide_of_worst(excess, target)
    for row in range(len(rotations)):
        for index in range(9):
            gradient[row, index] = excess[row] * slopes[index // 3, row] * axis[index % 3]
    return worst, guide


@inner
def _worst_swing(
    axis: Floats,
    up: Floats,
    row: int,
    joints: Records,
    axes: Records,
    levers: Floats,
    values: Floats,
    bends: Floats,
) -> tuple[float, Triple]:
    """The greatest tilt on the way to `row` and its slope, if that is more than it set out with."""
    parts = int(min(math.sqrt(bulge_to(row, 0, levers, bends) / _PRECISION) + 1, _MOST_PARTS))
    x, y, z = axes[0]["centre"], axes[1]["centre"], axes[2]["centre"]
    on_joint = (
        _dot((x[0], y[0], z[0]), axis),
        _dot((x[1], y[1], z[1]), axis),
        _dot((x[2], y[2], z[2]), axis),
    )
    worst, steepest, at_start = -np.inf, (0.0, 0.0, 0.0), 0.0
    for part in range(parts if parts > 1 else 0):
        direction = carried_between(
            joints, axes[0]["carrier"], -1, on_joint, 0.0, values, row, part / parts
        )
        tilt, slope = _angle(direction, up)
        at_start = at_start if part else tilt
        if tilt > max(worst, at_start + 1e-9):
            worst, steepest = tilt, slope
    return worst, steepest


@inline
def _angle(direction: Triple, up: Floats) -> tuple[float, Triple]:
    """The angle between two unit vectors, and its slope by the first."""
    less, more = (
        between(direction, (up[0], up[1], up[2]), -1.0),
        between(direction, (up[0], up[1], up[2]), 1.0),
    )
    apart, together = _dot(less, less), _dot(more, more)
    scale = math.sqrt(apart * together) * (apart + together) / 2
    inverse = 1 / scale if scale > 0 else 0.0
    slope = between(between((0.0, 0.0, 0.0), less, together * inverse), more, -apart * inverse)
    # Unlike an arccosine, this keeps its precision and its slope near zero.
    return 2 * math.atan2(math.sqrt(apart), math.sqrt(together)), slope


@inline
def _dot(left: Floats | Triple, right: Floats | Triple) -> float:
    return left[0] * right[0] + left[1] * right[1] + left[2] * right[2]
