"""Physical units, read from the processors that LeRobot keeps outside its policies."""

from typing import Any, NamedTuple

import torch
from lerobot.configs import FeatureType, NormalizationMode
from lerobot.processor import (
    AbsoluteActionsProcessorStep,
    DeviceProcessorStep,
    NormalizerProcessorStep,
    TransitionKey,
    UnnormalizerProcessorStep,
)
from lerobot.utils.constants import ACTION
from torch import Tensor

from lexsteer.core.errors import InputError

_AFFINE_STEPS = (UnnormalizerProcessorStep, AbsoluteActionsProcessorStep, DeviceProcessorStep)
_PROBE = 1024.0  # Large, so that a big offset does not round a small scale away.


class ActionUnits(NamedTuple):
    """What the postprocessor does to one chunk: physical = offset + scale * action."""

    scale: Tensor  # (B, 1, 1, A)
    offset: Tensor  # (B, 1, 1, A); with relative actions, it holds each robot's state

    @classmethod
    def of(
        cls, postprocessor: Any, robots: int, channels: int, device: torch.device
    ) -> "ActionUnits":
        """Measure the postprocessor as it stands now."""
        probes = torch.tensor([0.0, _PROBE], device=device)[:, None].repeat(robots, 1, channels)
        at_zero, at_probe = postprocessor(probes).to(device)[:, None].chunk(2, dim=2)
        return cls((at_probe - at_zero) / _PROBE, at_zero)

    def physical(self, samples: Tensor) -> Tensor:
        """Normalised samples `(B, N, T, A)` in the robot's units."""
        return self.offset + self.scale * samples

    def normalised(self, change: Tensor) -> Tensor:
        """A change in the robot's units, as a change of the samples."""
        stuck = (change != 0) & change.isfinite() & (self.scale.abs() < 1e-7)
        if stuck.any():
            raise InputError(
                f"Action channel {int(stuck.nonzero()[0, -1])} never varied in the data set, so "
                "the postprocessor cannot pass an edit on. Leave it out of the decoder's dims."
            )
        return torch.where(change == 0, 0.0, change / self.scale)


def check_postprocessor(postprocessor: Any) -> None:
    """Refuse a postprocessor under which costs would not see what is executed."""
    for step in getattr(postprocessor, "steps", [postprocessor]):
        if not isinstance(step, _AFFINE_STEPS):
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


def physical_observation(preprocessor: Any, batch: dict[str, Any]) -> dict[str, Any]:
    """A preprocessed batch with its normalisation undone."""
    for step in reversed(preprocessor.steps):
        if isinstance(step, NormalizerProcessorStep):
            inverse = UnnormalizerProcessorStep(
                features=step.features,
                norm_map=step.norm_map,
                stats=step.stats,
                normalize_observation_keys=step.normalize_observation_keys,
                eps=step.eps,
            )
            batch = inverse({TransitionKey.OBSERVATION: batch})[TransitionKey.OBSERVATION]
    return batch
