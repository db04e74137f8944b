"""The embedded avoiding policy: its units, its weights, and its training on the demonstrations."""

from itertools import pairwise
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor

from lexsteer import InputError
from lexsteer.benchmarks.avoiding.world import FINISH_Y
from lexsteer.benchmarks.networks import Architecture, FlowPolicy
from lexsteer.benchmarks.training import train_flow

WEIGHTS = Path(__file__).with_name("policy.safetensors")
CREDIT = "Trained on the human demonstrations of D3IL's avoiding task (Jia et al., ICLR 2024)."
TRAINING_STEPS = 24_000
HORIZON = 16
ARCHITECTURE = Architecture(HORIZON, channels=2, observed=4, width=192, blocks=3, octaves=4)

# An action is a displacement in metres per step: ACTION_MEAN + ACTION_SCALE * the network's output.
ACTION_MEAN = (0.0, 0.01)
ACTION_SCALE = 0.007
_OBSERVATION_MEAN = torch.tensor([0.5, 0.05, *ACTION_MEAN])
_OBSERVATION_SCALE = torch.tensor([0.1, 0.15, 0.015, 0.015])

_MOVING = 0.002  # metres per step; slower rows at either end are the demonstrator waiting
_POSITION_NOISE = 0.012
_VELOCITY_NOISE = 0.003
_RECOVERY_STEPS = 8


def encode(observation: Tensor) -> Tensor:
    """The world's observation `(..., 4)` in the network's units."""
    return (observation.float() - _OBSERVATION_MEAN) / _OBSERVATION_SCALE


def train(data: Path, *, steps: int = TRAINING_STEPS, seed: int = 0) -> FlowPolicy:
    """Train on the demonstrations in `data`.

    Ninety-six demonstrations never show how to recover from an error. So each example starts a
    little off its demonstration, and its chunk eases back onto it.
    """
    windows = _read_windows(data)
    progress = (torch.arange(HORIZON + 1) / _RECOVERY_STEPS).clamp(max=1)
    remaining = (1 - progress**2 * (3 - 2 * progress))[:, None]

    def draw(count: int) -> tuple[Tensor, Tensor]:
        window = windows[torch.randint(len(windows), (count,))]
        roughness = torch.rand(count, 1)
        error = torch.randn(count, 2) * _POSITION_NOISE * roughness
        velocity = window[:, 1] - window[:, 0] + torch.randn(count, 2) * _VELOCITY_NOISE * roughness
        path = window[:, 1:] + remaining * error[:, None]
        chunk = (path.diff(dim=1) - torch.tensor(ACTION_MEAN)) / ACTION_SCALE
        return encode(torch.cat([path[:, 0], velocity], dim=1)), chunk

    return train_flow(FlowPolicy, ARCHITECTURE, draw, steps=steps, seed=seed)


def _read_windows(data: Path) -> Tensor:
    """Every stretch `(n, HORIZON + 2, 2)` of previous, current and coming positions."""
    advice = "See docs/avoiding.md for the format and the source of the demonstrations."
    try:
        with np.load(data, allow_pickle=False) as file:
            positions, offsets = file["measured_xy"], file["episode_offsets"]
    except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile) as error:
        raise InputError(f"Cannot read demonstrations from {data}: {error}. {advice}") from error
    if positions.ndim != 2 or positions.shape[1] != 2 or not np.isfinite(positions).all():
        raise InputError(f"measured_xy in {data} must be finite, of shape (rows, 2). {advice}")
    if offsets.ndim != 1 or offsets.dtype.kind not in "iu" or len(offsets) < 2:
        raise InputError(f"episode_offsets in {data} must list at least two row numbers. {advice}")
    windows = []
    for number, (first, last) in enumerate(pairwise(offsets)):
        episode = torch.tensor(positions[first:last], dtype=torch.float32)
        moving = episode.diff(dim=0).norm(dim=1) > _MOVING
        if not (moving & (episode[1:, 1] > FINISH_Y)).any():
            raise InputError(f"Episode {number} in {data} never passes y = {FINISH_Y} m. {advice}")
        windows.append(_pad(episode, moving).unfold(0, HORIZON + 2, 1).transpose(1, 2))
    return torch.cat(windows)


def _pad(episode: Tensor, moving: Tensor) -> Tensor:
    """Cut the waiting, start from rest, and coast on from the finish line for one chunk."""
    # The arm settles by a few millimetres in the first row, which is not yet the departure.
    departure = int(moving[1:].nonzero()[0]) + 1
    finish = int((episode[:, 1] > FINISH_Y).nonzero()[0])
    driven = episode[departure : finish + 1]
    coast = driven[-1] + torch.arange(1, HORIZON + 1)[:, None] * (driven[-1] - driven[-2])
    return torch.cat([driven[:1], driven, coast])
