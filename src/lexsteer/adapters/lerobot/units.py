"""Physical units, read from the postprocessor that LeRobot keeps outside its policies."""

import copy
from typing import Any, NamedTuple

import torch
from lerobot.configs import FeatureType, NormalizationMode
from lerobot.processor import (
    AbsoluteActionsProcessorStep,
    DeviceProcessorStep,
    TransitionKey,
    UnnormalizerProcessorStep,
)
from lerobot.utils.constants import ACTION, OBS_STATE
from torch import Tensor

from lexsteer.core.arrays import to_tensor
from lexsteer.core.errors import InputError
from lexsteer.sampling import Limits

_AFFINE_STEPS = (UnnormalizerProcessorStep, AbsoluteActionsProcessorStep, DeviceProcessorStep)
_PROBE = 2.0**30  # Large, so that a big offset does not round a small scale away.
_LEAST_SCALE = 1e-7  # Below it, a channel never varied in the data set.


class ActionUnits(NamedTuple):
    """What the postprocessor does to one chunk: physical = offset + scale * action."""

    scale: Tensor  # (B, 1, 1, A); zero for a channel that never varied
    offset: Tensor  # (B, 1, 1, A); with relative actions, it holds each robot's anchor

    @classmethod
    def of(
        cls, postprocessor: Any, robots: int, channels: int, device: torch.device
    ) -> "ActionUnits":
        """Measure the postprocessor as it stands now."""
        probes = torch.tensor([0.0, _PROBE], device=device)[:, None].repeat(robots, 1, channels)
        at_zero, at_probe = postprocessor(probes).to(probes)[:, None].chunk(2, dim=2)
        scale = (at_probe - at_zero) / _PROBE
        return cls(torch.where(scale.abs() < _LEAST_SCALE, 0.0, scale), at_zero)

    def physical(self, samples: Tensor) -> Tensor:
        """Normalised samples `(B, N, T, A)` in the robot's units."""
        return self.offset + self.scale * samples

    def normalised(self, change: Tensor) -> Tensor:
        """A change in the robot's units as a change of the samples, where they can carry it."""
        return torch.where((change == 0) | (self.scale == 0), 0.0, change / self.scale)

    def limits(self, clipped: tuple[float, float] | None, given: Limits | None) -> Limits | None:
        """Physical `(low, high)`, each `(B, A)`: those `given`, or else the samples' `clipped`.

        A channel that never varied has no room at all, since no sample can change it.
        """
        scale, offset = self.scale[:, 0, 0], self.offset[:, 0, 0]
        if given is not None:
            ends = [to_tensor(end, "A limit").to(offset) for end in given]
        elif clipped is not None or (scale == 0).any():
            ends = [offset + scale.abs() * end for end in clipped or (-torch.inf, torch.inf)]
        else:
            return None
        shapes = ((), offset.shape[1:], offset.shape)
        if len(ends) != 2 or any(end.shape not in shapes for end in ends):
            raise InputError(
                f"limits must be (low, high), each a number or one for each of the action's "
                f"{offset.shape[1]} channels, but is {given!r}."
            )
        low, high = (torch.where(scale == 0, offset, end) for end in ends)
        return low, high

    def anchored_at(self, state: Tensor, relative: Any) -> "ActionUnits":
        """The units with the robot's `state` `(B, S)` as the anchor of the `relative` step.

        LeRobot keeps an older anchor for as long as some policy on that step has queued actions.
        """
        # A copy of the step knows which channels are relative, and leaves the anchor alone.
        here = copy.copy(relative.relative_step)
        here.bind_action_queue(None)
        zeros = self.offset.new_zeros(len(state), self.offset.shape[-1])
        observed = {TransitionKey.OBSERVATION: {OBS_STATE: state}, TransitionKey.ACTION: zeros}
        moved = -relative(here(observed))[TransitionKey.ACTION]
        # Undoing the state's normalisation rounds it a little.
        moved = torch.where(moved.abs() <= 1e-6 * (1 + state.abs().amax()), 0.0, moved)
        return self._replace(offset=self.offset + moved[:, None, None] * (self.scale != 0))


def relative_step(postprocessor: Any) -> Any:
    """The step that makes relative actions absolute, or None."""
    steps = getattr(postprocessor, "steps", [postprocessor])
    found = (s for s in steps if isinstance(s, AbsoluteActionsProcessorStep) and s.enabled)
    return next(found, None)


def check_postprocessor(postprocessor: Any) -> None:
    """Refuse a postprocessor under which costs would not see what is executed."""
    for step in getattr(postprocessor, "steps", [postprocessor]):
        rounds = getattr(step, "float_dtype", None) in ("half", "float16", "bfloat16")
        if rounds or not isinstance(step, _AFFINE_STEPS):
            raise InputError(
                f"The postprocessor's {type(step).__name__} would change actions after they are "
                "checked. Pass the one from make_pre_post_processors; decode the rest."
            )
        if isinstance(step, UnnormalizerProcessorStep):
            mode = step.norm_map.get(FeatureType.ACTION, NormalizationMode.IDENTITY)
            if mode != NormalizationMode.IDENTITY and ACTION not in (step.stats or {}):
                raise InputError(
                    "The postprocessor has no statistics for the action, so costs would see "
                    "normalised units. Load it from the checkpoint, or pass dataset_stats."
                )
