"""The paper's tuning study (section V-B): obstacles > gate preference, over all 24 routes."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import ClassVar

import numpy as np
from matplotlib.axes import Axes

from lexsteer.benchmarks import Arm, Controller, Episode, Method, Outcome, Settings, Study, Task
from lexsteer.benchmarks.avoiding import objectives, policy, rollout, world
from lexsteer.benchmarks.avoiding.drawing import draw_world
from lexsteer.benchmarks.methods import DEFAULT_STEP, barrier, standard_methods, weighted_sum
from lexsteer.benchmarks.networks import FlowPolicy

_START_JITTER = (0.02, 0.01)
_ROUTE_STRIDE = 7  # Coprime to 24, so that a few episodes already spread over the routes.
_SWEPT = (0.0, 1e-3, 1e-2, 0.1, 1.0, 10.0, 100.0, 1e3)
_SWEPT_STEPS = (0.01, 0.04, 0.16)


class Avoiding(Task):
    description = (
        "D3IL's avoiding task in a planar simulator, with a small flow policy trained on the 96 "
        "human demonstrations (Jia et al., ICLR 2024). The order is obstacles > requested gates. "
        "Neither the simulator nor the policy is the paper's."
    )
    preference_label = "Share of gates missed"
    episodes = 48
    tuning_episodes = 24
    same_world = True
    lag: ClassVar[bool] = False

    def __init__(self) -> None:
        self.network = FlowPolicy.load(policy.WEIGHTS, policy.ARCHITECTURE)

    def methods(self) -> Sequence[Method]:
        standard = standard_methods(
            weights=[(1.0, w) for w in (0.01, 0.1, 1.0, 3.0)],
            weighted_steps=(0.04, 0.16, 0.64),
            alphas=(10.0, 1000.0),
            barrier_steps=(0.04, 0.16, 0.64),
        )
        return [*standard, DEFAULT_STEP]

    def run(self, settings: Settings, episode: Episode) -> Outcome:
        route = world.ROUTES[episode.index * _ROUTE_STRIDE % len(world.ROUTES)]
        jitter = np.random.default_rng(episode.world_seed).uniform(-1, 1, 2) * _START_JITTER
        scene = world.AvoidingWorld(lag=self.lag)
        scene.reset(options={"start": world.START + jitter})
        controller = Controller(
            settings,
            [objectives.OBSTACLES, objectives.ROUTE],
            candidates=rollout.CANDIDATES,
            max_step=objectives.MAX_STEP,
            decoder=objectives.LAG_DECODER if settings.get("knows_lag") else objectives.DECODER,
            edit=objectives.EDIT,
            compile=self.compile,
        )
        decision_ms = rollout.drive([scene], [route], self.network, controller, episode.noise_seed)
        missed = scene.gates_missed(route)
        return Outcome(
            success=scene.succeeded,
            violation=scene.collided,
            preference_cost=missed,
            decision_ms=decision_ms,
            path=[(round(x, 4), round(y, 4)) for x, y in scene.trail],
            metrics={"gate_agreement": 1 - missed, "steps": len(scene.trail) - 1},
        )

    def draw(self, ax: Axes, episode: Episode) -> None:
        draw_world(ax, np.array(world.CYLINDERS))

    def studies(self, tuned: Mapping[str, Settings], *, sweeps: bool) -> Sequence[Study]:
        if not sweeps:
            return ()
        arms = []
        for step, value in product(_SWEPT_STEPS, _SWEPT):
            series = f"step size {step}"
            arms.append(Arm("dynamic-barrier", series, value, barrier(value, step)))
            arms.append(Arm("weighted-sum", series, value, weighted_sum((value, 1.0), step)))
        title = "How much tuning does each rule need?"
        label = "barrier's alpha, or weight w of the obstacles"
        return [Study("sweep", title, label, arms, episodes=24, least_repeats=3, trade_off=True)]


class AvoidingWithLag(Avoiding):
    description = (
        f"{Avoiding.description} Here the rod lags behind its set-point as the recorded arm did, "
        "so a safe plan is not yet a safe rollout. Methods that end in +lag decode with that lag."
    )
    tuning_episodes = 8  # Twice the methods to tune.
    lag = True

    def methods(self) -> Sequence[Method]:
        nominal = [method for method in super().methods() if not method.variant]
        aware = [
            Method(
                f"{method.name}+lag", [{**settings, "knows_lag": True} for settings in method.grid]
            )
            for method in nominal[1:]
        ]
        return [*nominal, *aware]
