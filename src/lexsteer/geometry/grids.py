"""Grids of samples in the plane or in space, and looking them up. Their size costs no time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lexsteer.core.arrays import Record, Records
from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.shape import clear
from lexsteer.geometry.triples import Triple, between

Pose: TypeAlias = tuple[float, float, float]
Cells: TypeAlias = NDArray[np.float32]
Spot: TypeAlias = tuple[int, float, float, bool, bool]
"""The first of four samples, the shares towards the others, and whether u and v are on the grid."""

SLACK = 2.5
"""Between two places, a distance grid changes by at most their distance and this many cells."""

FRAME = np.dtype(
    [
        *[(name, np.float64) for name in ("x", "y", "z", "resolution")],
        *[(name, np.float64) for name in ("cos", "sin", "lift")],  # in cells for each unit
        *[(name, np.float64) for name in ("first", "last_u", "last_v", "last_w")],  # that are used
        ("slope_outside", np.float64),  # -1 if all beyond the edge is in the region, 1 if none is
        ("margin", np.float64),  # nothing of the region is nearer to the edge
        ("horizon", np.float64),  # greater distances are not told apart
        *[(name, np.int64) for name in ("start", "stride_u", "stride_v", "layer", "dimensions")],
    ]
)
"""Where a grid lies, and where its samples are. (u, v, w) are coordinates in cells."""


class Grid(NamedTuple):
    """The samples of one grid or more, and a `FRAME` for each."""

    cells: Cells  # flat
    frames: Records

    @classmethod
    def of(
        cls, layers: NDArray[Any], resolution: float, origin: Pose, slope_outside: float
    ) -> "Grid":
        """From `layers` `(C, H, W)`, which have a rim of one cell around the map at `origin`."""
        _, height, width = layers.shape
        x, y, yaw = origin
        cos, sin = math.cos(yaw), math.sin(yaw)
        centre = (x - (cos - sin) * resolution / 2, y - (sin + cos) * resolution / 2, 0)
        # The last sample is aimed at from just inside, so that every point has four neighbours.
        used = (0, width - 1 - 1e-9, height - 1 - 1e-9, 0)
        margin = min(layers[0, [0, -1]].min(), layers[0][:, [0, -1]].min())
        outside = (slope_outside, max(margin, 0), np.inf)
        frame = (
            *centre,
            resolution,
            cos / resolution,
            sin / resolution,
            0,
            *used,
            *outside,
            0,
            1,
            width,
            height * width,
            2,
        )
        return cls(np.ascontiguousarray(layers, np.float32).ravel(), np.array([frame], FRAME))

    @classmethod
    def of_voxels(
        cls, distances: Cells, resolution: float, low: Sequence[float], most: float
    ) -> "Grid":
        """From `distances` `(X, Y, Z)` up to `most`, whose first voxel's low corner is at `low`."""
        _, depth, height = distances.shape
        # The two outermost layers serve only as neighbours.
        used = (2, *(size - 2 - 1e-9 for size in distances.shape))
        frame = (
            *low,
            resolution,
            1 / resolution,
            0,
            1 / resolution,
            *used,
            1,
            0,
            most / 2,
            0,
            depth * height,
            height,
            0,
            3,
        )
        return cls(np.ascontiguousarray(distances).ravel(), np.array([frame], FRAME))

    @classmethod
    def joined(cls, grids: Sequence["Grid"]) -> "Grid":
        """One grid with the frames of all."""
        frames = np.concatenate([grid.frames for grid in grids])
        frames["start"] = np.cumsum([0, *(len(grid.cells) for grid in grids[:-1])])
        return cls(np.concatenate([grid.cells for grid in grids]), frames)


@inline
def to_cells(frame: Record, x: float, y: float, z: float) -> Triple:
    """A place in cell coordinates."""
    return _turned_to_cells(frame, x - frame["x"], y - frame["y"], z - frame["z"])


@inline
def _turned_to_cells(frame: Record, x: float, y: float, z: float) -> Triple:
    cos, sin = frame["cos"], frame["sin"]
    return cos * x + sin * y, cos * y - sin * x, z * frame["lift"]


@inline
def to_workspace(frame: Record, slope: Triple) -> Triple:
    """A slope by cell coordinates, as one by the workspace's."""
    cos, sin = frame["cos"], frame["sin"]
    return (
        cos * slope[0] - sin * slope[1],
        sin * slope[0] + cos * slope[1],
        slope[2] * frame["lift"],
    )


@inline
def clamped(frame: Record, place: Triple) -> Triple:
    """The nearest place on the grid. Even a NaN gets one."""
    first = frame["first"]
    u, v, w = place
    return (
        (u if u < frame["last_u"] else frame["last_u"]) if u > first else first,
        (v if v < frame["last_v"] else frame["last_v"]) if v > first else first,
        (w if w < frame["last_w"] else frame["last_w"]) if w > first else first,
    )


@inner
def cells_outside(frame: Record, place: Triple) -> float:
    """How far `place` is beyond the grid's edge."""
    u, v, w = clamped(frame, place)
    return math.sqrt((place[0] - u) ** 2 + (place[1] - v) ** 2 + (place[2] - w) ** 2)


@inline
def in_plane(cells: Cells, frame: Record, place: Triple, layer: int) -> tuple[float, Triple]:
    """A flat grid's bilinear value and slope. Beyond the edge, they are those at the edge."""
    return interpolate(cells, frame, locate(frame, place), layer)


@inline
def locate(frame: Record, place: Triple) -> Spot:
    """Where `place` is among a flat grid's samples."""
    u, v, _ = clamped(frame, place)
    column, row = int(u), int(v)
    first = frame["start"] + row * frame["stride_v"] + column
    return first, u - column, v - row, u == place[0], v == place[1]


@inline
def interpolate(cells: Cells, frame: Record, spot: Spot, layer: int) -> tuple[float, Triple]:
    """As `in_plane`, for a place that was located."""
    first, across, up, is_within_u, is_within_v = spot
    below = first + layer * frame["layer"]
    above = below + frame["stride_v"]
    left, right = np.float64(cells[np.uint64(below)]), np.float64(cells[np.uint64(below + 1)])
    top_left, top_right = (
        np.float64(cells[np.uint64(above)]),
        np.float64(cells[np.uint64(above + 1)]),
    )
    bottom = left + across * (right - left)
    rise = top_left + across * (top_right - top_left) - bottom
    by_u = (1 - up) * (right - left) + up * (top_right - top_left)
    return bottom + up * rise, (by_u if is_within_u else 0.0, rise if is_within_v else 0.0, 0.0)


@inner
def _in_space(cells: Cells, frame: Record, place: Triple) -> tuple[float, Triple]:
    """Each voxel holds for its own cube, with its own slope.

    Slopes span two voxels each way. Narrower ones follow the staircase of a curved surface, and
    leave three times as many paths stuck inside it.
    """
    u, v, w = clamped(frame, place)
    i, j, k = int(u), int(v), int(w)
    along_u, along_v = frame["stride_u"], frame["stride_v"]
    index = frame["start"] + i * along_u + j * along_v + k
    by_u = np.float64(cells[index + 2 * along_u] - cells[index - 2 * along_u]) / 4
    by_v = np.float64(cells[index + 2 * along_v] - cells[index - 2 * along_v]) / 4
    by_w = np.float64(cells[index + 2] - cells[index - 2]) / 4
    value = cells[index] + by_u * (u - i - 0.5) + by_v * (v - j - 0.5) + by_w * (w - k - 0.5)
    return value, (
        by_u if u == place[0] else 0.0,
        by_v if v == place[1] else 0.0,
        by_w if w == place[2] else 0.0,
    )


@inner
def look_up(cells: Cells, frame: Record, place: Triple) -> tuple[float, Triple]:
    """The first layer's value and slope at `place`, on the grid or off it."""
    if frame["dimensions"] == 3:
        value, slope = _in_space(cells, frame, place)
    else:
        value, slope = in_plane(cells, frame, place, 0)
    past = between(place, clamped(frame, place), -1.0)
    if past == (0.0, 0.0, 0.0) or frame["slope_outside"] == 0:
        return value, slope
    size = frame["resolution"]
    gap = size * math.sqrt(past[0] ** 2 + past[1] ** 2 + past[2] ** 2)
    if frame["slope_outside"] < 0:
        return value - gap, between(slope, past, -size * size / gap)
    # The region lies within the edge by the margin, so all of it is at least this far away.
    edge = max(value, 0.0)
    distance = math.sqrt(edge * edge + gap * (gap + 2 * frame["margin"]))
    outwards = size * size * (1 + frame["margin"] / gap) / distance
    return distance, between(between((0.0, 0.0, 0.0), slope, edge / distance), past, outwards)


@inner
def grid_distance(cells: Cells, frame: Record, probe: Record) -> float:
    """As a shape's `distance`."""
    start = probe["start"]
    return look_up(cells, frame, to_cells(frame, start[0], start[1], start[2]))[0]


@inner
def grid_contact(
    cells: Cells, frame: Record, probe: Record, sense: float, enough: float, samples: int
) -> tuple[float, float]:
    """As a shape's `contact`, for the distance times `sense`.

    It visits every cell on the way, so no wall is jumped. Where the value must stay above `enough`,
    it strides on, but looks at `samples` places at least.
    """
    first, way, normal = probe["start"], probe["travel"], probe["normal"]
    start = to_cells(frame, first[0], first[1], first[2])
    travel = _turned_to_cells(frame, way[0], way[1], way[2])
    length, size = math.sqrt(travel[0] ** 2 + travel[1] ** 2 + travel[2] ** 2), frame["resolution"]
    here = sense * look_up(cells, frame, start)[0]
    least, along, share = here, 0.0, 0.0
    while share < 1 and 0 < length < np.inf:
        place = between(start, travel, share)
        spare = (here - min(least, enough)) / size - SLACK
        step = max(spare, cells_outside(frame, place) / 4) / length
        is_near = step * length < 1
        if is_near:
            step = min(_to_next_cell(place[0], travel[0]), _to_next_cell(place[1], travel[1]))
            step = min(step, _to_next_cell(place[2], travel[2]))
        end = min(share + max(min(step, 1 / samples), 1e-15), 1.0)
        there = sense * look_up(cells, frame, between(start, travel, end))[0]
        # Within a cell the value is a parabola. Its middle shows where it is lowest.
        middle = 0.5
        for _ in range(2 if is_near else 0):
            trial = share + middle * (end - share)
            value = sense * look_up(cells, frame, between(start, travel, trial))[0]
            if value < least:
                least, along = value, trial
            bend = 4 * (here + there - 2 * value)
            middle = 0.5 + (here - there) / bend if bend > 0 else 0.0
            if not 0 < middle < 1:
                break
        if there < least:
            least, along = there, end
        share, here = end, there
    clear(normal)
    slope = _slope_at(cells, frame, start, travel, along, length)
    normal[0], normal[1], normal[2] = to_workspace(frame, slope)
    return least, along


@inner
def _to_next_cell(place: float, travel: float) -> float:
    """The share of `travel` that leads just into the next cell."""
    ahead = place if travel > 0 else -place
    gap: float = np.floor(ahead + 1e-9) + 1 - ahead
    return gap / abs(travel)


@inner
def _slope_at(
    cells: Cells, frame: Record, start: Triple, travel: Triple, along: float, length: float
) -> Triple:
    """The slope of an extreme value. On a crease, both sides blend to lie across the way."""
    nudge = 1e-6 / length if 0 < along < 1 else 0.0
    before = look_up(cells, frame, between(start, travel, along - nudge))[1]
    after = look_up(cells, frame, between(start, travel, along + nudge))[1]
    fall = before[0] * travel[0] + before[1] * travel[1] + before[2] * travel[2]
    rise = after[0] * travel[0] + after[1] * travel[1] + after[2] * travel[2]
    weight = fall / (fall - rise) if fall * rise <= 0 and fall != rise else 0.5
    return between(before, between(after, before, -1.0), weight)
