"""The demo: the same frozen policy, unsteered and steered, side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lexsteer import InputError
from lexsteer.benchmarks import Controller
from lexsteer.benchmarks.avoiding import objectives, policy, rollout, world
from lexsteer.benchmarks.avoiding.drawing import draw_world
from lexsteer.benchmarks.networks import FlowPolicy

ORDER = (replace(objectives.OBSTACLES, hard=True), objectives.ROUTE, objectives.SMOOTHNESS)
_COLOURS = {"took the route": "#0b4f8a", "another route": "#a9b8c6", "failed": "#d1495b"}


@dataclass(frozen=True)
class Run:
    """One method's episodes, at their end."""

    worlds: Sequence[world.AvoidingWorld]
    route: world.Route

    def figures(self) -> dict[str, str]:
        """The rows of the demo's table."""
        count = len(self.worlds)
        jerks = [np.diff(item.trail, n=2, axis=0) for item in self.worlds]
        roughness = np.sqrt(np.square(np.concatenate(jerks)).sum(axis=1).mean())
        gates_taken = 1 - np.mean([item.gates_missed(self.route) for item in self.worlds])
        return {
            "Collisions": f"{sum(item.collided for item in self.worlds)} of {count}",
            "Success": f"{np.mean([item.succeeded for item in self.worlds]):.0%}",
            "Requested gates taken": f"{gates_taken:.0%}",
            "Roughness (mm per step²)": f"{1000 * roughness:.2f}",
        }


def make_controller(rule: str, *, compile: bool = False) -> Controller:
    """Where no plan is clear, as before a blocked gate, the steered rod stops and draws again."""
    return Controller(
        {"rule": rule},
        ORDER,
        candidates=rollout.CANDIDATES,
        max_step=objectives.MAX_STEP,
        decoder=objectives.DECODER,
        edit=objectives.EDIT,
        on_violation="hold",
        compile=compile,
    )


def run(
    rule: str,
    route: world.Route,
    extra: Sequence[Sequence[float]],
    *,
    episodes: int,
    seed: int,
    weights: Path | None,
    compile: bool,
    report_progress: Callable[[float], object],
) -> Run:
    """Run `episodes` under one rule. `report_progress` gets the share of the way that is done."""
    _check_scene(route, extra)
    network = FlowPolicy.load(weights or policy.WEIGHTS, policy.ARCHITECTURE)
    controller = make_controller(rule, compile=compile)
    worlds = [world.AvoidingWorld(extra) for _ in range(episodes)]

    def after_decision() -> None:
        height = np.mean([item.position[1] for item in worlds])
        report_progress(float(height - world.START[1]) / (world.FINISH_Y - world.START[1]))

    rollout.drive(worlds, [route] * episodes, network, controller, seed, after_decision)
    report_progress(1.0)
    return Run(worlds, route)


def draw(runs: dict[str, Run], file: Path) -> None:
    """Save the executed paths of each run, one panel each."""
    figure = Figure(figsize=(3.7 * len(runs), 5.1), layout="constrained")
    for ax, (title, result) in zip(figure.subplots(1, len(runs)), runs.items(), strict=True):
        draw_world(ax, result.worlds[0].cylinders, result.route)
        for item in result.worlds:
            on_route = "another route" if item.gates_missed(result.route) else "took the route"
            colour = _COLOURS[on_route if item.succeeded else "failed"]
            ax.plot(*np.array(item.trail).T, color=colour, lw=1, alpha=0.8)
            if item.collided:
                ax.plot(*item.position, "x", color=colour, zorder=4)
        figures = result.figures()
        ax.set_title(title, fontweight="bold", fontsize=11)
        ax.set_xlabel(
            f"{figures['Collisions']} collide; "
            f"{figures['Requested gates taken']} of green gates taken"
        )
    handles = [Line2D([], [], color=colour, label=label) for label, colour in _COLOURS.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(file, dpi=110)


def _check_scene(route: world.Route, extra: Sequence[Sequence[float]]) -> None:
    if route not in world.ROUTES:
        raise InputError(
            f"There is no route {','.join(map(str, route))}. Give one gate for each row, counted "
            "from the left: 0 or 1, then 0 to 2, then 0 to 3, like --route 1,0,2."
        )
    for x, y, radius in extra:
        if not (np.isfinite([x, y, radius]).all() and radius > 0):
            raise InputError("An obstacle needs a finite position and a radius above zero.")
        if np.hypot(x - world.START[0], y - world.START[1]) <= radius + world.ROD_RADIUS:
            raise InputError(
                f"The obstacle at {x}, {y} covers the rod's start {world.START}. "
                "Move it, or make it smaller; lengths are in metres."
            )
