"""Flow-matching training for the embedded policies."""

from collections.abc import Callable

import torch
from rich.progress import track
from torch import Tensor

from lexsteer.benchmarks.flow_policy import Architecture, FlowPolicy

BATCH_SIZE = 384

DrawBatch = Callable[[int], tuple[Tensor, Tensor]]
"""Draws that many observations `(n, O)` and their normalised chunks `(n, T, A)`."""


def train_flow(architecture: Architecture, draw: DrawBatch, *, steps: int, seed: int) -> FlowPolicy:
    """Train a policy from scratch, showing progress."""
    torch.manual_seed(seed)
    policy = FlowPolicy(architecture)
    optimiser = torch.optim.AdamW(policy.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps)
    for _ in track(range(steps), description="Training"):
        observation, chunk = draw(BATCH_SIZE)
        time = torch.rand(BATCH_SIZE, 1, 1)
        sample = torch.lerp(torch.randn_like(chunk), chunk, time)
        error = policy(sample, time[:, 0], observation) - chunk
        # The velocity's error, with a floor under the divisor to keep late times stable.
        loss = (error / (1 - time).clamp_min(0.2)).square().mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return policy.eval().requires_grad_(False)
