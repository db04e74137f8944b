"""The closed loop: sample, steer, execute a few steps, and again."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

import lexsteer as ls
from lexsteer.benchmarks import Controller
from lexsteer.benchmarks.avoiding import objectives, policy
from lexsteer.benchmarks.avoiding.world import AvoidingWorld, Route
from lexsteer.benchmarks.flow_policy import FlowPolicy

CANDIDATES = 16
EXECUTED_STEPS = 4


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
    running = set(range(len(worlds)))
    seconds = []
    while running:
        began = time.perf_counter()
        # Worlds that have ended stay in the batch: a new shape would mean compiling again.
        displacements = _decide(worlds, gates, network, controller, generator)
        seconds.append(time.perf_counter() - began)
        for index in sorted(running):
            for displacement in displacements[index, :EXECUTED_STEPS]:
                _, _, ended, timed_out, _ = worlds[index].step(displacement)
                if ended or timed_out:
                    running.remove(index)
                    break
        after_decision()
    return 1000 * float(np.mean(seconds))


def _decide(
    worlds: Sequence[AvoidingWorld],
    gates: torch.Tensor,
    network: FlowPolicy,
    controller: Controller,
    generator: torch.Generator,
) -> np.typing.NDArray[np.float64]:
    """Each world's next displacements `(B, T, 2)`, in metres."""
    observation = torch.tensor(np.stack([world.observation for world in worlds]))
    motion = np.stack([world.last_motion for world in worlds])
    own: dict[str, Any] = {"origin": observation[:, :2], "gates": gates, "motion": motion}
    # Every method draws all the noise, so that the first candidate is the same for all.
    noise = torch.randn(len(worlds), CANDIDATES, policy.HORIZON, 2, generator=generator)
    encoded = policy.encode(observation)[:, None]
    context = {k: ls.per_robot(v) if len(worlds) > 1 else v[0] for k, v in own.items()}
    decision = ls.sample_flow(
        lambda sample, time: network.velocity(sample, time, encoded),
        noise[:, : controller.candidates],
        controller.steerer,
        noise_at=0,
        context=context | {"cylinders": worlds[0].cylinders},
    )
    action = decision.candidates[torch.arange(len(worlds)), controller.pick(decision)]
    return np.asarray(action, dtype=float) * policy.ACTION_SCALE + np.array(policy.ACTION_MEAN)
