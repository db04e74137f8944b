"""The paper's toy (section VI): wall > lawn > path length, guided at every Euler step."""

import time
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from torch import Tensor

import lexsteer as ls
from lexsteer.benchmarks import (
    Arm,
    Controller,
    Episode,
    Method,
    Outcome,
    Settings,
    Study,
    Task,
    standard_methods,
)
from lexsteer.benchmarks.methods import DEFAULT_STEP, search_methods
from lexsteer.benchmarks.networks import FlowPolicy
from lexsteer.benchmarks.toy import objectives, policy, world

CANDIDATES = 16
_RULES = ("weighted-sum", "dynamic-barrier", "scale-free")


class Toy(Task):
    description = (
        "A flow policy proposes whole paths to a goal, and knows nothing of the thin walls and "
        "lawns in the way. The order is wall > lawn > path length, and a violation is a wall entry "
        "over 1 cm. The scenes and the policy are ours, not the paper's."
    )
    preference_label = "Lawn (m)"
    trace_label = "Multipliers along the Euler steps, for the chosen path"
    episodes = 200
    tuning_episodes = 30

    def __init__(self) -> None:
        self.network = FlowPolicy.load(policy.WEIGHTS, policy.ARCHITECTURE)

    def methods(self) -> Sequence[Method]:
        weights = [
            (wall, wall * share, 1)
            for wall in (10, 30, 100, 300, 1000)
            for share in (0.03, 0.1, 0.3, 1)
        ]
        standard = standard_methods(
            weights=weights,
            weighted_steps=[0.03],
            alphas=(10.0, 100.0),
            betas=(10.0, 100.0),
            barrier_steps=(0.03, 0.1),
        )
        return [*standard, *search_methods(standard), DEFAULT_STEP]

    def run(self, settings: Settings, episode: Episode) -> Outcome:
        scene = world.Scene.draw(episode.world_seed)
        controller = Controller(
            settings,
            objectives.objectives(settings.get("units", (1, 1, 1))),
            candidates=CANDIDATES,
            max_step=objectives.MAX_STEP,
            decoder=objectives.DECODER,
            edit=objectives.EDIT,
            compile=self.compile,
        )
        generator = torch.Generator().manual_seed(episode.noise_seed)
        noise = torch.randn(CANDIDATES, policy.HORIZON, 2, generator=generator)
        goal = policy.encode(torch.tensor(scene.goal))
        multipliers: list[Tensor] = []
        window = ls.Window(
            on="sample", observer=lambda _, step: multipliers.append(step.multipliers)
        )

        began = time.perf_counter()
        decision = ls.sample_flow(
            lambda sample, time: self.network.velocity(sample, time, goal),
            noise[: controller.candidates],
            controller.steerer,
            noise_at=0,
            window=window if controller.guides else None,
            context={"origin": world.START, "walls": scene.walls, "lawns": scene.lawns},
        )
        index = controller.pick(decision)
        seconds = time.perf_counter() - began

        waypoints = decision.candidates[index].numpy() * policy.PATH_SCALE + policy.PATH_MEAN
        path = np.vstack([world.START, waypoints])
        entry, lawn, length = scene.score(path)
        traces = torch.stack(multipliers)[:, index].T.tolist() if multipliers else []
        return Outcome(
            success=bool(np.linalg.norm(path[-1] - scene.goal) <= world.GOAL_RADIUS),
            violation=entry > world.WALL_ENTRY,
            preference_cost=lawn,
            decision_ms=1000 * seconds,
            path=path.round(3).tolist(),
            metrics={"path_length_m": length},
            traces=dict(zip(objectives.NAMES, traces, strict=False)),
        )

    def rank(self, summary: Mapping[str, Any]) -> tuple[float, ...]:
        return summary["violation_rate"], summary["preference_cost"]

    def draw(self, ax: Axes, episode: Episode) -> None:
        scene = world.Scene.draw(episode.world_seed)
        for boxes, colour in ((scene.lawns, "#b5dfa8"), (scene.walls, "#333333")):
            for left, bottom, right, top in boxes:
                ax.add_patch(
                    Rectangle((left, bottom), right - left, top - bottom, color=colour, lw=0)
                )
        ax.plot(*np.stack([world.START, scene.goal]).T, "o", color="black", ms=4, zorder=5)
        ax.set(xlim=(-0.5, 11.5), ylim=(-5.5, 5.5), aspect="equal", xticks=[], yticks=[])

    def studies(self, tuned: Mapping[str, Settings], *, sweeps: bool) -> Sequence[Study]:
        exponents = range(-6, 7) if sweeps else (-6, -3, 0, 3, 6)
        arms = [
            Arm(f"{name} cost", rule, 10.0**power, {**tuned[rule], "units": _units(level, power)})
            for (level, name), rule, power in product(
                enumerate(objectives.NAMES), _RULES, exponents
            )
            if rule in tuned
        ]
        title = "What if one cost is written in other units?"
        label = "factor on the cost and its tolerance"
        studies = [Study("units", title, label, arms, episodes=50 if sweeps else 8)] if arms else []
        efforts = [
            Arm("rounds", rule, rounds, {**tuned[rule], "rounds": rounds})
            for rule, rounds in product(("weighted-sum", "scale-free"), (1, 2, 3, 4, 8))
            if sweeps and rule in tuned
        ]
        if efforts:
            title = "What does each further round buy?"
            studies.append(Study("rounds", title, "most rounds", efforts, episodes=200))
        return studies


def _units(level: int, power: int) -> list[float]:
    return [10.0**power if other == level else 1.0 for other in range(len(objectives.NAMES))]
