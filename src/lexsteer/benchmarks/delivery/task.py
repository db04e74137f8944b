"""The paper's headline benchmark (section IV): feasibility > lawn > progress, to a front door."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import lexsteer as ls
from lexsteer.benchmarks import Episode, Method, Outcome, Settings, Task, standard_methods
from lexsteer.benchmarks.delivery import lidar, policy
from lexsteer.benchmarks.delivery.drawing import draw_town
from lexsteer.benchmarks.delivery.layout import make_town
from lexsteer.benchmarks.delivery.pairs import make_pair
from lexsteer.benchmarks.delivery.pilot import Pilot
from lexsteer.benchmarks.delivery.town import Kind
from lexsteer.benchmarks.delivery.world import DeliveryWorld
from lexsteer.benchmarks.methods import DEFAULT_STEP, search_methods

_CONTROLS_PER_PLAN = 4
_LAWN_CELL = 0.1


class Delivery(Task):
    description = (
        "A Scout-sized skid-steer drives from a sidewalk to a front door in MuJoCo, in a new town "
        "for each episode. The order is no step over 0.1 m > no lawn > progress; a violation is a "
        "traversability failure. Neither the simulator, the towns nor the policy is the paper's."
    )
    preference_label = "Lawn (m)"
    episodes = 60
    tuning_episodes = 30
    tuning_reference = "unsteered"

    def __init__(self) -> None:
        self.network = policy.DeliveryPolicy.load(policy.WEIGHTS, policy.ARCHITECTURE)

    def methods(self) -> Sequence[Method]:
        standard = standard_methods(
            weights=[(1.0, w) for w in (0.1, 0.3, 1.0, 3.0)],
            weighted_steps=(0.04, 0.16, 0.64),
            alphas=(1.0, 30.0),
            barrier_steps=(0.04, 0.16, 0.64),
        )
        grids = {method.name: method.grid for method in standard}
        with_route = [
            Method(f"{name}+route", [{**settings, "route": True} for settings in grids[name]])
            for name in ("weighted-sum", "scale-free")
        ]
        with_more = [
            Method(f"{name}+32", grids[name], variant={"candidates": 2 * policy.CANDIDATES})
            for name in ("weighted-sum", "scale-free")
        ]
        return [
            Method("unsteered-on-flat-ground", [{"rule": "unsteered", "flat": True}]),
            *standard,
            *search_methods(standard),
            DEFAULT_STEP,
            Method("scale-free-no-escape", [{"rule": "scale-free", "escapes": False}]),
            Method("route-only", [{"rule": "no-policy", "route": True}]),
            *with_route,
            *with_more,
        ]

    def rank(self, summary: Mapping[str, Any]) -> tuple[float, ...]:
        """The paper's protocol: lose no episode that the unsteered policy wins, then least lawn."""
        return summary["episodes_lost"], summary["preference_cost"]

    def run(self, settings: Settings, episode: Episode) -> Outcome:
        town = make_town(episode.world_seed)
        world = DeliveryWorld(
            town.flattened() if settings.get("flat") else town, make_pair(episode.world_seed)
        )
        lawn = lawn_field(episode.world_seed)
        pilot = Pilot(settings, self.network, lawn, compile=self.compile)
        milliseconds = drive(world, pilot, np.random.default_rng(episode.noise_seed))
        measures = world.measures()
        lawn_metres = measures.pop("lawn_m")
        stuck = world.traversability_failure()
        return Outcome(
            success=world.succeeded,
            violation=stuck is not None,
            failure=None if world.succeeded else stuck or _why_lost(world, pilot),
            preference_cost=lawn_metres,
            decision_ms=float(np.mean(milliseconds)),
            decision_times_ms=np.round(milliseconds, 2).tolist(),
            path=np.round(world.trail, 2)[::2, :2].tolist(),
            metrics={"lawn_free_episodes": float(lawn_metres == 0), **measures},
        )

    def draw(self, ax: Axes, episode: Episode) -> None:
        pair = make_pair(episode.world_seed)
        draw_town(ax, make_town(episode.world_seed), pair.start[:2], pair.door)


def drive(world: DeliveryWorld, pilot: Pilot, rng: np.random.Generator) -> list[float]:
    """Run the episode to its end. Returns the milliseconds of each replan and its first control."""
    door, milliseconds = np.array(world.pair.door), []
    # A robot compiles and reads its maps before it sets off.
    pilot.replan(lidar.scan(world.scout, rng), world.scout.transform, door)
    while True:
        points = lidar.scan(world.scout, rng)
        began = time.perf_counter()
        pilot.replan(points, world.scout.transform, door)
        control = pilot.control(world.trail[-1])
        milliseconds.append(1000 * (time.perf_counter() - began))
        for _ in range(_CONTROLS_PER_PLAN):
            pose, _, ends, is_late, _ = world.step(control)
            if ends or is_late:
                return milliseconds
            control = pilot.control(pose)


def lawn_field(seed: int) -> ls.fields.RiskField:
    """The lawn map that steering is given: the paper's ramp, on the town of `seed`."""
    town = make_town(seed)
    low = np.min([patch.low for patch in town.patches], axis=0)
    high = np.max([patch.high for patch in town.patches], axis=0)
    xs, ys = (np.arange(a + _LAWN_CELL / 2, b, _LAWN_CELL) for a, b in zip(low, high, strict=True))
    is_lawn = town.raster(xs, ys).kinds == Kind.LAWN
    return ls.fields.RiskField.ramp(ls.fields.OccupancyMap(is_lawn, _LAWN_CELL, low))


def _why_lost(world: DeliveryWorld, pilot: Pilot) -> str:
    if pilot.command.kind == "stop":
        return "safe stop"
    return "goal behind" if world.door_is_behind() else "dead end"
