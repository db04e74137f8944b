"""The closed loop: sample, steer, execute a few steps, and again."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

import lexsteer as ls
from lexsteer.benchmarks import Controller
from lexsteer.benchmarks.avoiding import objectives, policy
from lexsteer.benchmarks.avoiding.world import Array, AvoidingWorld, Route
from lexsteer.benchmarks.networks import FlowPolicy

CANDIDATES = 16
EXECUTED_STEPS = 4
_ANGLES = torch.linspace(0, torch.pi, CANDIDATES, dtype=torch.float64)
_DEPARTURES = 0.015 * torch.stack([_ANGLES.cos(), _ANGLES.sin()], dim=1)  # metres per step


def drive(
    worlds: Sequence[AvoidingWorld],
    routes: Sequence[Route],
    network: FlowPolicy,
    controller: Controller,
    seed: int,
    after_decision: Callable[[], object] = lambda: None,
) -> float:
    """Run worlds with the same cylinders to their end, as one batch. Returns ms per decision."""
    generator = torch.Generator().manual_seed(seed)
    gates = torch.stack([objectives.gate_intervals(route) for route in routes])
    running = list(range(len(worlds)))
    seconds = []
    while running:
        # Every method draws all the noise, so that the first candidate is the same for all.
        noise = torch.randn(len(worlds), CANDIDATES, policy.HORIZON, 2, generator=generator)
        # A new shape would make torch.compile start again, so there ended worlds stay in the batch.
        batch = list(range(len(worlds))) if controller.is_compiled else list(running)
        began = time.perf_counter()
        chunks = _decide(
            [worlds[i] for i in batch], gates[batch], noise[batch], network, controller
        )
        seconds.append(time.perf_counter() - began)
        running = [i for i in running if _execute(worlds[i], chunks[batch.index(i)])]
        after_decision()
    return 1000 * float(np.mean(seconds))


def _execute(world: AvoidingWorld, displacements: Array) -> bool:
    """Run the first steps of a chunk, and tell whether the episode goes on."""
    return not any(any(world.step(step)[2:4]) for step in displacements[:EXECUTED_STEPS])


def _decide(
    worlds: Sequence[AvoidingWorld],
    gates: torch.Tensor,
    noise: torch.Tensor,
    network: FlowPolicy,
    controller: Controller,
) -> Array:
    """Each world's next displacements `(B, T, 2)`, in metres."""
    observation = torch.tensor(np.stack([world.observation for world in worlds]))
    motion = np.stack([world.last_motion for world in worlds])
    own: dict[str, Any] = {"origin": observation[:, :2], "gates": gates, "motion": motion}
    seen = observation[:, None].repeat(1, controller.candidates, 1)
    # A rod that had to stop may leave in any direction, so the policy is asked about several.
    stopped = torch.tensor([len(world.trail) > 1 for world in worlds]) & (
        observation[:, 2:].norm(dim=1) < 1e-6
    )
    seen[stopped, :, 2:] = _DEPARTURES[: controller.candidates]
    encoded = policy.encode(seen)
    context = {k: ls.per_robot(v) if len(worlds) > 1 else v[0] for k, v in own.items()}
    decision = ls.sample_flow(
        lambda sample, time: network.velocity(sample, time, encoded),
        noise[:, : controller.candidates],
        controller.steerer,
        noise_at=0,
        context=context | {"cylinders": worlds[0].cylinders},
    )
    action = controller.action(decision).double()
    return (action * policy.ACTION_SCALE + action.new_tensor(policy.ACTION_MEAN)).numpy()
