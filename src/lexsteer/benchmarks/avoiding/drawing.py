"""Pictures of the avoiding world."""

from matplotlib.axes import Axes
from matplotlib.patches import Circle

from lexsteer.benchmarks.avoiding import world

_X_RANGE = (0.2, 0.8)
_Y_RANGE = (-0.32, 0.4)


def draw_world(ax: Axes, cylinders: world.Array, route: world.Route | None = None) -> None:
    """The cylinders, any added ones in orange, the finish line, and the gates of `route`."""
    for index, (x, y, radius) in enumerate(cylinders):
        colour = "#4a4a4a" if index < len(world.CYLINDERS) else "#e07b00"
        ax.add_patch(Circle((x, y), radius, color=colour, lw=0, zorder=3))
        ax.add_patch(Circle((x, y), radius + world.ROD_RADIUS, color=colour, lw=0, alpha=0.2))
    for row, gate in enumerate(route or ()):
        edges = (_X_RANGE[0], *world.ROW_X[row], _X_RANGE[1])
        ax.hlines(world.ROW_Y[row], edges[gate], edges[gate + 1], "#57b26b", lw=9, alpha=0.4)
    ax.axhline(world.FINISH_Y, color="0.5", lw=1, ls="--")
    ax.set(xlim=_X_RANGE, ylim=_Y_RANGE, aspect="equal", xticks=[], yticks=[])
