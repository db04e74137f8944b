"""Keeping what the hand holds upright."""

import math
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.context import Argument
from lexsteer.core.cost import KernelCost, Level, Score, guide_of_worst
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inner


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
        return _tilt, (axis, up, max_tilt, level.new_scratch(4))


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
) -> tuple[float, float]:
    excess, slopes, worst = scratch[0, : len(rotations)], scratch[1:], -np.inf
    for row in range(len(rotations)):
        apart = together = 0.0
        for i in range(3):
            slopes[i, row] = 0.0
            for j in range(3):
                slopes[i, row] += rotations[row, 3 * i + j] * axis[j]
            apart, together = (
                apart + (slopes[i, row] - up[i]) ** 2,
                together + (slopes[i, row] + up[i]) ** 2,
            )
        # Unlike an arccosine, this keeps its precision and its slope near zero.
        excess[row] = 2 * math.atan2(math.sqrt(apart), math.sqrt(together)) - max_tilt
        worst, scale = max(worst, excess[row]), math.sqrt(apart * together) * (apart + together) / 2
        for i in range(3):
            pull = together * (slopes[i, row] - up[i]) - apart * (slopes[i, row] + up[i])
            slopes[i, row] = pull / scale if scale > 0 else 0.0
    guide = guide_of_worst(excess, target)
    for row in range(len(rotations)):
        for index in range(9):
            gradient[row, index] = excess[row] * slopes[index // 3, row] * axis[index % 3]
    return worst, guide
