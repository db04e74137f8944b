"""Errands on which every proposal hits a wall, although a way round exists within reach."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

import lexsteer as ls
from lexsteer.benchmarks import Episode, Method, Outcome, Settings, Task
from lexsteer.benchmarks.data import data_file
from lexsteer.benchmarks.errands.site import Floats, Site, resampled
from lexsteer.navigation.inspection import lengths_along

_NAV2 = "nav2_bringup/maps in github.com/ros-navigation/navigation2"
MAPS = {
    "nav2_depot/depot.yaml": _NAV2,
    "nav2_depot_keepout/depot_keepout.yaml": _NAV2,
    "turtlebot3_world/map.yaml": "turtlebot3_navigation2/map in github.com/ROBOTIS-GIT/turtlebot3",
    "f1tenth_mtl/mtl.yaml": "maps in github.com/f1tenth/f1tenth_simulator",
}
CANDIDATES, WAYPOINTS = 16, 24
RADIUS, TOLERANCE = 0.2, 0.02
_ROOM = RADIUS + 0.05  # that a way must have, to count as one
_SHORTEST, _LONGEST = 3.0, 6.0
_REACH = 15 * 0.15  # the paper's iterations and step
_WAVERING = 0.2


class Errand(NamedTuple):
    """A site, two places on it, and the proposals `(N, T, 2)` from one to the other."""

    site: Site
    start: Floats
    goal: Floats
    proposals: Floats


class Errands(Task):
    description = (
        "A round robot must drive 3 to 6 m on a real ROS map. Each of 16 wavering lines to its "
        "goal hits a wall, but a way exists within 2.25 m of the straight one. Success is a plan "
        "that is clear, and a violation is one that is wrongly called clear. The lines stand in "
        "for a policy."
    )
    preference_label = "Detour (m)"
    episodes = 200

    def __init__(self) -> None:
        files = [data_file(f"ros_maps/{name}", source) for name, source in MAPS.items()]
        self.sites = [Site(ls.fields.load_ros_map(file), _ROOM) for file in files]

    def methods(self) -> Sequence[Method]:
        return [
            *(Method(f"rounds-{rounds}", [{"rounds": rounds}]) for rounds in (1, 2, 4)),
            Method("scale-free", [{}]),
            Method("hand-picked-step", [{"max_step": 0.15}]),
        ]

    def run(self, settings: Settings, episode: Episode) -> Outcome:
        site, start, goal, proposals = self.errand(episode)
        walls = ls.costs.Clearance(site.map, radius=RADIUS)
        steerer = ls.Steerer(
            [ls.Objective("walls", walls, tolerance=TOLERANCE, hard=True)],
            edit=ls.edits.Spline(pin_end=True),
            on_violation="best",
            **settings,
        )
        steerer.warmup(proposals, context={"origin": start})
        began = time.perf_counter()
        decision = steerer.steer(proposals, context={"origin": start})
        seconds = time.perf_counter() - began

        path, is_executed = np.vstack([start, decision.action]), bool(decision.satisfied[0])
        is_clear = site.clearance(path) >= RADIUS - TOLERANCE
        return Outcome(
            success=is_executed and is_clear,
            violation=is_executed and not is_clear,
            failure=None if is_executed else "no way found",
            preference_cost=lengths_along(path)[-1] - float(np.linalg.norm(goal - start)),
            decision_ms=1000 * seconds,
            path=path.round(3).tolist(),
            metrics={"iterations": decision.iterations},
        )

    def errand(self, episode: Episode) -> Errand:
        """Draw errands on the episode's map until one is blocked, and has a way within reach."""
        site = self.sites[episode.index % len(self.sites)]
        rng = np.random.default_rng(episode.world_seed)
        along = np.linspace(0, 1, 1 + WAYPOINTS)[:, None]
        orders = np.arange(1, 4)
        waves = np.sin(np.pi * along * orders) * _WAVERING / orders**1.5
        while True:
            ends = rng.integers(len(site.roomy), size=2)
            start, goal = site.roomy[ends]
            line, length = start + along * (goal - start), float(np.linalg.norm(goal - start))
            if not _SHORTEST <= length <= _LONGEST or site.clearance(line) >= RADIUS:
                continue
            route = site.route(ends[0], ends[1], longest=length + 2 * _REACH)
            if route is None or np.hypot(*(resampled(route, len(line)) - line).T).max() > _REACH:
                continue
            paths = line + waves @ rng.normal(size=(CANDIDATES, len(orders), 2))
            if all(site.clearance(path) < RADIUS - TOLERANCE for path in paths):
                return Errand(site, start, goal, paths[:, 1:])

    def draw(self, ax: Axes, episode: Episode) -> None:
        site, start, goal, _ = self.errand(episode)
        cells, corner = site.map.cells, np.array(site.map.origin[:2])
        right, top = corner + site.map.resolution * np.array(cells.shape[::-1])
        ax.imshow(cells != 0, "Greys", origin="lower", extent=(corner[0], right, corner[1], top))
        ax.plot(*np.stack([start, goal]).T, "o", color="tab:red", ms=4, zorder=5)
        (x, y), half = (start + goal) / 2, _LONGEST / 2 + 1
        ax.set(xlim=(x - half, x + half), ylim=(y - half, y + half), xticks=[], yticks=[])
