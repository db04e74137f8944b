"""A town from above."""

from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.patches import Rectangle

from lexsteer.benchmarks.delivery.layout import CURB_HEIGHT
from lexsteer.benchmarks.delivery.town import Kind, Patch, Point, Town

_COLOURS = {
    Kind.ROAD: "#aab0b7",
    Kind.LAWN: "#b5d99c",
    Kind.SIDEWALK: "#e9e6df",
    Kind.PAVING: "#f4eddc",
    Kind.RAMP: "#cfcfcc",
    Kind.STEP: "#b08968",
    Kind.BED: "#b08968",
    Kind.HOUSE: "#7d7068",
    Kind.FENCE: "#3d3430",
    Kind.POST: "#3d3430",
}
_RAISED_LAWN = "#8fbf73"
_MARGIN = 7.0


def draw_town(ax: Axes, town: Town, start: Point, door: Point) -> None:
    """The part of `town` around a start (a dot) and a door (a star). Raised lawns are darker."""
    colours = [_colour(patch) for patch in town.patches]
    rectangles = [
        Rectangle(low, high[0] - low[0], high[1] - low[1]) for _, low, high, *_ in town.patches
    ]
    ax.add_collection(PatchCollection(rectangles, facecolors=colours, edgecolors=colours, lw=0.4))
    ax.plot(*start, "o", color="black", markersize=4, zorder=5)
    ax.plot(*door, "*", color="black", markersize=8, zorder=5)
    (left, right), (bottom, top) = (sorted(pair) for pair in zip(start, door, strict=True))
    ax.set(xlim=(left - _MARGIN, right + _MARGIN), ylim=(bottom - _MARGIN, top + _MARGIN))
    ax.set(aspect="equal", facecolor=_COLOURS[Kind.ROAD], xticks=[], yticks=[])


def _colour(patch: Patch) -> str:
    is_raised_lawn = patch.kind == Kind.LAWN and patch.height > CURB_HEIGHT
    return _RAISED_LAWN if is_raised_lawn else _COLOURS[patch.kind]
