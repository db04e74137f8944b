"""Training for the embedded policies."""

from collections.abc import Callable
from typing import TypeVar

import torch
from rich.progress import track
from torch import Tensor

from lexsteer.benchmarks.networks import Architecture, Denoiser, FlowPolicy

BATCH_SIZE = 384
_CAN_FUSE = torch.__version__ >= "2.4"  # Earlier releases fuse the optimiser only on a GPU.

Network = TypeVar("Network", bound=Denoiser)
Flow = TypeVar("Flow", bound=FlowPolicy)
DrawBatch = Callable[[int], tuple[Tensor, Tensor]]
"""Draws that many observations `(n, O)` and their normalised chunks `(n, T, A)`."""


def train_flow(
    kind: type[Flow], architecture: Architecture, draw: DrawBatch, *, steps: int, seed: int
) -> Flow:
    """Train a flow-matching policy from scratch."""

    def loss(policy: Flow) -> Tensor:
        observation, chunk = draw(BATCH_SIZE)
        time = torch.rand(BATCH_SIZE, 1, 1)
        sample = torch.lerp(torch.randn_like(chunk), chunk, time)
        error: Tensor = policy(sample, time[:, 0], observation) - chunk
        # The velocity's error, with a floor under the divisor to keep late times stable.
        return (error / (1 - time).clamp_min(0.2)).square().mean()

    torch.manual_seed(seed)
    return minimise(loss, kind(architecture), steps)


def minimise(loss: Callable[[Network], Tensor], network: Network, steps: int) -> Network:
    """Descend `loss`, which draws a new batch at each call, showing progress. Freezes `network`."""
    optimiser = torch.optim.AdamW(network.parameters(), fused=_CAN_FUSE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, total_steps=steps)
    for _ in track(range(steps), description="Training"):
        optimiser.zero_grad()
        loss(network).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return network.eval().requires_grad_(False)
