"""What the robot observes now, in physical units, from a batch that was prepared for a policy."""

from collections.abc import Mapping
from typing import Any

import torch
from lerobot.processor import NormalizerProcessorStep, TransitionKey, UnnormalizerProcessorStep
from torch import Tensor


class Observations:
    """Undoes a preprocessor's normalisation.

    Args:
        features: The policy's input features, whose shapes tell a history from one frame.
    """

    def __init__(self, preprocessor: Any, features: Mapping[str, Any]) -> None:
        self._preprocessor, self._features = preprocessor, features
        self._inverses: dict[int, tuple[object, Any]] = {}  # with the statistics that each is for

    def physical(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        """The batch with its normalisation undone."""
        seen = dict(batch)
        for place, step in reversed(list(enumerate(self._preprocessor.steps))):
            if isinstance(step, NormalizerProcessorStep):
                if place not in self._inverses or self._inverses[place][0] is not step.stats:
                    self._inverses[place] = step.stats, _inverse_of(step)
                transition = self._inverses[place][1]({TransitionKey.OBSERVATION: seen})
                seen = transition[TransitionKey.OBSERVATION]
        return seen

    def present(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        """The same, with only the latest frame `(B, ...)` of each history `(B, frames, ...)`."""
        latest = {
            key: batch[key][:, -1]
            for key, feature in self._features.items()
            if isinstance(batch.get(key), Tensor) and batch[key].ndim == len(feature.shape) + 2
        }
        return self.physical({**batch, **latest})


def _inverse_of(step: Any) -> Any:
    # LeRobot divides by std + eps but multiplies by std, which loses a state that never varied.
    stats = {
        key: {
            name: torch.as_tensor(value) + step.eps if name == "std" else value
            for name, value in own.items()
        }
        for key, own in (step.stats or {}).items()
    }
    return UnnormalizerProcessorStep(
        features=step.features,
        norm_map=step.norm_map,
        stats=stats,
        normalize_observation_keys=step.normalize_observation_keys,
        eps=step.eps,
    )
