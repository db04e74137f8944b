"""The embedded toy policy: it proposes whole paths to a goal, and knows nothing of the scene."""

from pathlib import Path

import torch
from torch import Tensor

from lexsteer.benchmarks.networks import Architecture, FlowPolicy
from lexsteer.benchmarks.training import train_flow

WEIGHTS = Path(__file__).with_name("policy.safetensors")
CREDIT = "Trained on random smooth curves that lexsteer generates."
TRAINING_STEPS = 8_000
HORIZON = 32
ARCHITECTURE = Architecture(HORIZON, channels=2, observed=2, width=128, blocks=2, octaves=3)

GOAL_X = (9.0, 11.0)
GOAL_Y = (-2.0, 2.0)
# A waypoint in metres, from a start at (0, 0), is PATH_MEAN + PATH_SCALE * the network's output.
PATH_MEAN = (5.0, 0.0)
PATH_SCALE = 2.0
_BENDS = torch.tensor([1.2, 0.6, 0.3])  # metres: the spread of each sine across the straight line


def encode(goal: Tensor) -> Tensor:
    """A goal `(..., 2)` in metres, in the network's units."""
    return goal.float() - torch.tensor([sum(GOAL_X) / 2, sum(GOAL_Y) / 2])


def train(*, steps: int = TRAINING_STEPS, seed: int = 0) -> FlowPolicy:
    """Train on curves that bend at random on their way to a random goal."""
    progress = torch.arange(1, HORIZON + 1) / HORIZON
    sines = torch.sin(torch.pi * torch.arange(1, len(_BENDS) + 1)[:, None] * progress)
    low, high = torch.tensor([GOAL_X, GOAL_Y]).T

    def draw(count: int) -> tuple[Tensor, Tensor]:
        goal = torch.lerp(low, high, torch.rand(count, 2))
        left = goal.flip(1) * torch.tensor([-1.0, 1.0]) / goal.norm(dim=1, keepdim=True)
        bend = (torch.randn(count, len(_BENDS)) * _BENDS) @ sines
        path = progress[:, None] * goal[:, None] + bend[..., None] * left[:, None]
        return encode(goal), (path - torch.tensor(PATH_MEAN)) / PATH_SCALE

    return train_flow(FlowPolicy, ARCHITECTURE, draw, steps=steps, seed=seed)
