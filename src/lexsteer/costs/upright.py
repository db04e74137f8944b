"""Keeping what the hand holds upright."""

import torch
from torch import Tensor

from lexsteer.core.cost import GuidedCost, joint_guide
from lexsteer.core.errors import InputError


class Upright(GuidedCost):
    """The greatest tilt beyond `max_tilt`, in radians. Its target is 0.

    It reads the decoder's "rotation" `(..., T, 3, 3)`, from the tip's frame to the workspace's.

    Args:
        axis: The direction `(3,)` in the tip's frame that should point up, such as a cup's axis.
        up: That direction in the workspace.
    """

    reads = "rotation"

    def __init__(
        self, axis: object = (0, 0, 1), *, max_tilt: object = 0.0, up: object = (0, 0, 1)
    ) -> None:
        super().__init__(axis=axis, max_tilt=max_tilt, up=up)
        for name in ("axis", "up"):
            vector = self.sources[name]
            if isinstance(vector, Tensor) and (vector.shape != (3,) or not vector.any()):
                raise InputError(f"Upright's {name} must be a direction (x, y, z), not all zero.")

    def cost_and_guide(
        self, path: Tensor, /, target: Tensor, axis: Tensor, max_tilt: Tensor, up: Tensor
    ) -> tuple[Tensor, Tensor]:
        if path.ndim < 3 or path.shape[-2:] != (3, 3):
            raise InputError('Upright needs rotations (T, 3, 3). Put it on="rotation".')
        pointing, up = (path * (axis / axis.norm())).sum(-1), up / up.norm()
        # Unlike an arccosine, this keeps its precision and its slope near zero.
        tilts = 2 * torch.atan2((pointing - up).norm(dim=-1), (pointing + up).norm(dim=-1))
        return (tilts - max_tilt).amax(-1), joint_guide(tilts - max_tilt, target)
