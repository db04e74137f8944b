"""A small flow policy in joint space. It carries the cup to a goal, and knows of no obstacle."""

import numpy as np
import torch
from world import draw_task

from lexsteer.benchmarks.networks import Architecture, FlowPolicy
from lexsteer.benchmarks.training import train_flow

HORIZON = 12
_STRIDE = 0.06  # radians for each step
_SCALE = 0.4
# The ways in which demonstrators stray: higher, closer in, and with a careless wrist.
_STRAYS = torch.tensor(
    [[0, -0.3, 0, 0.3, 0, 0], [0, -0.2, 0.4, -0.2, 0, 0], [0, 0, 0, 0.2, 0.3, 0]]
)


def train(steps=1500):
    """Train on generated demonstrations, in under half a minute."""
    rng = np.random.default_rng(0)
    tasks = torch.tensor(np.array([draw_task(rng) for _ in range(2000)]), dtype=torch.float32)

    def draw(count):
        start, goal = tasks[torch.randint(len(tasks), (count,))].unbind(1)
        share = torch.rand(count, 1) ** 1.5
        wobble = 1.5 * torch.randn(count, 3) @ _STRAYS + 0.05 * torch.randn(count, 6)
        to_go = share * (goal - start) + (2 * share).clamp(0.1, 1) * wobble
        distance = to_go.abs().amax(1)[:, None, None]
        progress = (_STRIDE * torch.arange(1, HORIZON + 1)[:, None] / distance).clamp_max(1)
        stray = (torch.randn(count, 3) @ _STRAYS)[:, None] * (distance / 1.5).clamp_max(1)
        chunk = progress * to_go[:, None] + torch.sin(torch.pi * progress) * stray
        return torch.cat([goal - to_go, 2 * to_go], dim=1), chunk / _SCALE

    architecture = Architecture(HORIZON, channels=6, observed=12, width=128, blocks=2, octaves=2)
    return train_flow(FlowPolicy, architecture, draw, steps=steps, seed=0)


def sample(network, joints, goal, count, generator):
    """Chunks `(count, HORIZON, 6)` of absolute joint positions, in degrees like an SO-101's."""
    observation = torch.tensor(np.append(joints, 2 * (goal - joints)), dtype=torch.float32)
    chunks = torch.randn(count, HORIZON, 6, generator=generator)
    for step in range(10):
        chunks = chunks + network.velocity(chunks, step / 10, observation) / 10
    return torch.rad2deg(observation[:6] + _SCALE * chunks)
