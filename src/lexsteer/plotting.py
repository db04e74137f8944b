"""Pictures of decisions."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Polygon
from matplotlib.transforms import Affine2D

from lexsteer.core.arrays import to_numpy
from lexsteer.core.context import Context
from lexsteer.core.cost import leaves_of
from lexsteer.core.decision import Decision
from lexsteer.core.errors import InputError
from lexsteer.costs import Clearance, FootprintRisk, KeepOut
from lexsteer.costs.maps import known_map
from lexsteer.costs.region import RegionCost
from lexsteer.fields import Field, OccupancyMap, Volume
from lexsteer.text import printable

_DROPPED_COLOURS = ("#d1495b", "#edae49", "#9c6ade", "#8d6e63")
_KEPT_COLOUR = "#66a5d9"
_CHOSEN_COLOUR = "#0b4f8a"
_OBSTACLE_COLOUR = "#4a4a4a"
_ZONE_COLOUR = "#f2b8a2"
_PREFERENCE_COLOUR = "#b5dfa8"
_MAX_PIXELS = 2000


def plot(
    decision: Decision[Any],
    file: str | PathLike[str] | None = None,
    *,
    context: Mapping[str, Any] | None = None,
    robot: int | None = None,
    dims: tuple[int, int] = (0, 1),
    ax: Axes | None = None,
) -> Axes:
    """Draw the candidates before and after, coloured by the level that dropped them.

    Args:
        decision: What `Steerer.steer` returned.
        file: Where to save the picture; its ending picks the format.
        context: The call's context. Needed only to draw obstacles that came from it.
        robot: Which robot of a batch; the first by default.
        dims: The two coordinates to draw. A 1-D path is drawn against its waypoints' numbers.
        ax: Axes to draw on. Without `ax` or `file`, a new pyplot figure is made.

    Returns:
        The axes.
    """
    robots, robot = decision.robots, robot or 0
    if robots is not None:
        decision = decision.for_robot(robot)
    before, after = (_projected(paths, dims) for paths in (decision.paths_before, decision.paths))
    ax = ax or _new_axes(for_screen=file is None)
    if decision.paths.ndim == 3 and decision.paths.shape[-1] > 1:
        ax.set_aspect("equal", adjustable="datalim")
        entries = Context(context, robots)
        for objective in decision.objectives:
            for cost in leaves_of(objective.cost):
                _draw_region(ax, cost, entries, robot, dims, decision.paths.shape[-1])

    ax.add_collection(LineCollection(list(before), colors="0.82", linewidths=0.8, label="proposed"))
    dropped_at = to_numpy(decision.dropped_at)
    for level in np.unique(dropped_at).astype(int):
        if level == len(decision.objectives):
            colour, label = _KEPT_COLOUR, "passed every level"
        else:
            colour = _DROPPED_COLOURS[level % len(_DROPPED_COLOURS)]
            label = f"dropped at {printable(decision.objectives[level].name)}"
        lines = list(after[dropped_at == level])
        ax.add_collection(LineCollection(lines, colors=colour, linewidths=1, label=label))
    ax.plot(
        *before[decision.index].T, "--", color=_CHOSEN_COLOUR, lw=1, label="chosen, as proposed"
    )
    verdict = "the robot holds" if decision.held else "chosen"
    ax.plot(*after[decision.index].T, ".-", color=_CHOSEN_COLOUR, lw=2.2, label=verdict)
    ax.autoscale_view()
    # Objectives' names are users' text, so dollar signs in them must not start a formula.
    ax.set_title(
        " > ".join(printable(objective.name) for objective in decision.objectives), parse_math=False
    )
    for text in ax.legend(fontsize="small").get_texts():
        text.set_parse_math(False)
    if file is not None:
        figure: Any = ax.figure
        figure.figure.savefig(file, dpi=150)
    return ax


def _new_axes(*, for_screen: bool) -> Axes:
    if not for_screen:  # pyplot would keep the figure alive, and leak one for each call.
        return Figure(figsize=(7, 5), layout="constrained").subplots()
    from matplotlib import pyplot

    return pyplot.figure(figsize=(7, 5), layout="constrained").subplots()


def _projected(paths: Any, dims: tuple[int, int]) -> Any:
    """Paths as points `(N, T, 2)` in the picture."""
    points = to_numpy(paths).reshape(*paths.shape[:2], -1)
    if points.shape[-1] == 1:
        numbers = np.broadcast_to(np.arange(points.shape[1])[:, None], points.shape)
        return np.concatenate([numbers, points], axis=-1)
    if len(dims) != 2 or not all(0 <= dim < points.shape[-1] for dim in dims):
        raise InputError(f"dims must be two of the path's {points.shape[-1]} coordinates: {dims}.")
    return points[..., list(dims)]


def _draw_region(
    ax: Axes, cost: object, context: Context, robot: int, dims: tuple[int, int], dimensions: int
) -> None:
    """Draw what a built-in cost measures against, if it is one that has a region."""
    if not isinstance(cost, RegionCost | FootprintRisk):
        return
    colour = _OBSTACLE_COLOUR if isinstance(cost, Clearance) else _PREFERENCE_COLOUR
    colour = _ZONE_COLOUR if isinstance(cost, KeepOut) else colour
    style: dict[str, Any] = {"color": colour, "lw": 0, "zorder": 0.5 * (colour == _OBSTACLE_COLOUR)}
    field = known_map(cost.map, context, robot)
    if isinstance(field, Volume):
        seen = np.unique(field.marked_cells()[0][:, list(dims)], axis=0)
        ax.scatter(seen[:, 0], seen[:, 1], s=4, alpha=0.3, **style)
    elif isinstance(field, Field) and tuple(dims) == (0, 1):
        _draw_map(ax, field, colour, style["zorder"])

    for _, whole in (
        cost.outlines(context, robot, dimensions) if isinstance(cost, RegionCost) else ()
    ):
        lines = [line[:, list(dims)] for line in whole]
        if dots := [line[0] for line in lines if len(line) == 1]:
            x, y = np.transpose(dots)
            ax.scatter(x, y, s=4, **style)
        for loop in (line for line in lines if len(line) > 1):
            ax.add_patch(Polygon(loop, **style))


def _draw_map(ax: Axes, field: Field, colour: str, zorder: float) -> None:
    """Shade the map's cells, leaving the view to the paths."""
    height, width = field.cells.shape
    stride = 1 + max(height, width) // _MAX_PIXELS
    shades = field.cells[::stride, ::stride]
    if isinstance(field, OccupancyMap):
        shades = np.where(shades < 0, 0.3, shades / 100)
    placed = Affine2D().scale(field.resolution).rotate(field.origin[2]).translate(*field.origin[:2])
    image = AxesImage(
        ax,
        cmap=LinearSegmentedColormap.from_list("", [to_rgba(colour, 0), to_rgba(colour, 1)]),
        origin="lower",
        extent=(0, width, 0, height),
        transform=placed + ax.transData,
        zorder=zorder,
    )
    image.set(data=shades, clim=(0, 1), clip_path=ax.patch, in_layout=False)
    ax.add_image(image)
