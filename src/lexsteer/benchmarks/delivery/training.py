"""Training the delivery policy and its value head."""

import numpy as np
import torch
from rich.progress import track
from torch import Tensor
from torch.nn.functional import mse_loss

import lexsteer as ls
from lexsteer.benchmarks.delivery import policy
from lexsteer.benchmarks.delivery.demonstrations import demonstrate
from lexsteer.benchmarks.delivery.policy import DeliveryPolicy
from lexsteer.benchmarks.training import BATCH_SIZE, minimise

CREDIT = "Trained on generated routes around tall obstacles; it needs no outside data."
TRAINING_STEPS = 30_000
_STEPS_PER_SCENE = 12
_CRITIC_BATCH = 96
_RANGE_NOISE = 0.02
_WANTED_CLEARANCE = 0.9


def train(*, steps: int = TRAINING_STEPS, seed: int = 0) -> DeliveryPolicy:
    """Generate demonstrations, and train on them."""
    rng = np.random.default_rng(seed)
    scenes = range(1 + steps // _STEPS_PER_SCENE)
    shown = [demonstrate(rng) for _ in track(scenes, description="Demonstrating")]
    all_ranges, all_goals, all_steps = (
        torch.from_numpy(np.concatenate(part, dtype=np.float32))
        for part in zip(*shown, strict=True)
    )

    def loss(network: DeliveryPolicy) -> Tensor:
        rows = torch.randint(len(all_goals), (BATCH_SIZE,))
        ranges, goals, moves = _half_mirrored(all_ranges[rows], all_goals[rows], all_steps[rows])
        ranges += _RANGE_NOISE * torch.randn_like(ranges) * (ranges < policy.RANGE)
        seen = network.rgbd_encoder(None, ranges)
        goal = network.point_encoder(ls.navigation.reencode_goal(goals))
        chunks = (policy.UNITS_PER_METRE * moves).clamp(-1, 1)
        timesteps = torch.randint(policy.DIFFUSION_STEPS, (BATCH_SIZE,))
        noisy = network.noise_scheduler.add_noise(chunks, torch.randn_like(chunks), timesteps)
        error = network.predict_clean(noisy, timesteps, goal, seen) - chunks
        # Errors that add up along the path matter most.
        drift = error[..., :2].cumsum(1) / policy.UNITS_PER_METRE
        few = slice(_CRITIC_BATCH)
        critic = _critic_loss(network, chunks[few], ranges[few], seen[few])
        return error.square().mean() + 0.1 * drift.square().mean() + critic

    torch.manual_seed(seed)
    return minimise(loss, DeliveryPolicy(policy.ARCHITECTURE), steps)


def _half_mirrored(ranges: Tensor, goals: Tensor, moves: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    ranges[::2] = ranges[::2].flip(1)
    goals[::2, 1] *= -1
    moves[::2, :, 1:] *= -1
    return ranges, goals, moves


def _critic_loss(network: DeliveryPolicy, chunks: Tensor, ranges: Tensor, seen: Tensor) -> Tensor:
    """The value is minus the worst intrusion, on demonstrations that are turned off their way."""
    turns = 0.35 * torch.randn(len(chunks), 1)
    turned = ls.navigation.to_workspace(chunks[..., :2], torch.zeros(2), turns)
    bearings = torch.from_numpy(policy.BEARINGS).float()
    obstacles = torch.view_as_real(torch.polar(ranges, bearings))
    clearance = torch.cdist(turned.cumsum(1) / policy.UNITS_PER_METRE, obstacles).amin((1, 2))
    return mse_loss(network.predict_critic(turned, seen), -(_WANTED_CLEARANCE - clearance).relu())
