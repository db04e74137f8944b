"""Draw one delivery under three methods, as delivery.gif. It needs the `delivery` extra.

python examples/delivery_animation.py [TOWN_SEED]
"""

import sys

import numpy as np
import torch
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure

from lexsteer.benchmarks import Episode
from lexsteer.benchmarks.delivery.task import Delivery

METHODS = {
    "The policy alone": {"rule": "unsteered"},
    "Steered": {"rule": "scale-free"},
    "Steered, with a route": {"rule": "scale-free", "route": True},
}
POINTS_PER_FRAME = 5
LAST_FRAME_REPEATS = 15


def main(seed=10_022):
    task, episode = Delivery(), Episode(0, seed, 0)
    figure = Figure(figsize=(10, 2.6), layout="constrained")
    runs = []
    for ax, (name, settings) in zip(figure.subplots(1, 3), METHODS.items(), strict=True):
        torch.manual_seed(0)
        outcome = task.run(settings, episode)
        task.draw(ax, episode)
        ax.set_title(name)
        ax.set_xlabel(" ")
        colour = "#0b4f8a" if outcome.success else "#d1495b"
        (line,) = ax.plot([], [], color=colour, lw=2, marker="s", markevery=[-1], zorder=6)
        runs.append((ax, line, np.array(outcome.path), outcome))

    def draw(frame):
        for ax, line, path, outcome in runs:
            shown = path[: 1 + frame * POINTS_PER_FRAME]
            line.set_data(*shown.T)
            ending = f"{outcome.failure or 'delivered'}, {outcome.preference_cost:.1f} m of lawn"
            ax.set_xlabel(ending if len(shown) == len(path) else " ")

    frames = max(len(path) for _, _, path, _ in runs) // POINTS_PER_FRAME + LAST_FRAME_REPEATS
    FuncAnimation(figure, draw, frames).save("delivery.gif", writer="pillow", fps=10, dpi=90)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
