"""What the region costs' kernels share: each sphere's track, and the way back to a gradient.

A *track* is the ends of S straight stretches. Without a lead-in, the first waypoint is a stretch of
no length. If the robot stands at the path's end while shapes move, that is one too.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Record, Records
from lexsteer.core.cost import Level, guide_of_worst
from lexsteer.core.kernels import inline, inner
from lexsteer.geometry.arm import carried_between
from lexsteer.geometry.grids import Cells
from lexsteer.geometry.obstacles import FAR, contact_with, distance_to
from lexsteer.geometry.shape import ABSENT, clear, probe_type, record_type

PRECISION = 2.5e-4
"""An arc is cut into parts until none can bulge further than this. That much is added."""

# A robot that holds still must not count as going deeper, though its action is rounded.
_ROUNDING = 1e-5


class Tracks(NamedTuple):
    """A region cost's settings and room to work. Arrays have an axis for the robots."""

    settings: Records
    radii: Floats  # (K,)
    starts_inside: Floats  # (1,)
    last_worst: Indices  # (3,): each candidate's worst sphere, stretch and obstacle
    corners: Floats  # (2, K D): the least and the greatest of each sphere's coordinates
    track: Records  # (S + 1,) and two more, for a piece of one stretch
    probe: Records
    to_mend: Floats  # (K, S): how far each stretch must move
    ways: Records  # (K, S): where along it that is measured, and the gradient there

    @classmethod
    def of(
        cls, level: Level, dimensions: int, radii: Floats, stands_until: Floats, samples: int
    ) -> "Tracks":
        """For spheres of `radii` `(robots or 1, K)`."""
        # `least_depth` thickens obstacles that are thinner. `low` and `high` bound one track.
        # `pace` is the seconds for each unit of the path's length, if its times follow from that.
        names = (
            "low high",
            "target least_depth stands_until pace",
            "dimensions has_lead_in excuses_start samples",
        )
        settings = np.zeros(
            max(len(stands_until), len(level.pace)), record_type(dimensions, *names)
        )
        counts = (dimensions, level.has_lead_in, level.starts_at_robot, samples)
        settings[:] = (0, 0, level.target, -np.inf, 0, 0, *counts)
        settings["stands_until"], settings["pace"] = stands_until, level.pace
        stretches, lead = (
            level.last - level.first + bool(stands_until.any()),
            int(level.has_lead_in),
        )
        # Each end is one of the cost's `point`s. If the joints move to it, `row` is its number.
        track = np.zeros(
            (1, stretches + 3), record_type(dimensions, "place", "time driven", "point row")
        )
        points = np.arange(lead - 1, stretches + lead)
        points[0], points[-1] = 0, level.last - level.first + lead - 1
        track["point"][0, :-2] = points
        track["row"][0, 1:-2] = (points[1:] + level.first - lead) * (points[1:] > points[:-1])
        shape = (1, radii.shape[1], stretches)
        ways = np.empty(shape, record_type(dimensions, "slope", "along by_time"))
        probe = np.zeros(1, probe_type(dimensions))
        # The tip comes last, and is the likeliest.
        level.worst = last_worst = np.full((len(level.costs), 3), radii.shape[1] - 1)
        corners = np.empty((1, 2, radii.shape[1] * dimensions))
        return cls(
            settings,
            radii,
            level.note_starts_inside(),
            last_worst,
            corners,
            track,
            probe,
            np.empty(shape),
            ways,
        )


@inline
def find_corners(points: Floats, corners: Floats) -> None:
    """The least and the greatest of each column of `points`."""
    low, high = corners[0], corners[1]
    for index in range(len(low)):
        low[index] = high[index] = points[0, index]
    for row in range(1, len(points)):
        for index in range(len(low)):
            value = points[row, index]
            low[index] = value if value < low[index] else low[index]
            high[index] = value if value > high[index] else high[index]


@inline
def take_corners(corners: Floats, sphere: int, settings: Record) -> None:
    """Set the `settings`' corners to those around one sphere's track."""
    low, high, dimensions = settings["low"], settings["high"], settings["dimensions"]
    for axis in range(dimensions):
        index = np.uint64(sphere * dimensions + axis)
        low[axis], high[axis] = corners[0, index], corners[1, index]


@inner
def lay_track(points: Floats, times: Floats, settings: Record, sphere: int, track: Records) -> None:
    """Fill one sphere's `track`."""
    last, driven, dimensions = track[0]["place"], 0.0, settings["dimensions"]
    for row in range(len(track) - 2):
        end, squared = track[row], 0.0
        place, point = end["place"], np.uint64(end["point"])
        for axis in range(len(place)):
            column = np.uint64(sphere * dimensions + axis)
            place[axis] = value = points[point, column] if axis < dimensions else 0.0
            squared += (value - last[axis]) ** 2
        last, driven = place, driven + math.sqrt(squared)
        end["time"], end["driven"] = times[point], driven
    if settings["stands_until"] > 0:
        track[-3]["time"] = max(times[-1], settings["stands_until"])


@inner
def place_on(
    first: Record,
    last: Record,
    share: float,
    sphere: int,
    joints: Records | None,
    spheres: Any,
    values: Any,
    end: Record,
) -> None:
    """Put `end` at `share` of the way between two ends of a track: on the arc, if there is one."""
    place, start, stop = end["place"], first["place"], last["place"]
    for axis in range(len(place)):
        place[axis] = start[axis] + share * (stop[axis] - start[axis])
    end["time"] = first["time"] + share * (last["time"] - first["time"])
    if joints is not None:  # noqa: SIM102 (Numba leaves out a branch that tests for None alone.)
        if last["row"] and 0 < share < 1:
            centre, carrier = spheres[sphere]["centre"], spheres[sphere]["carrier"]
            place[0], place[1], place[2] = carried_between(
                joints, carrier, (centre[0], centre[1], centre[2]), 1.0, values, last["row"], share
            )


@inline
def aim(obstacle: Record, first: Record, last: Record, probe: Record) -> None:
    """Set `probe` to the way between two ends, as the moving `obstacle` sees it."""
    start, travel, velocity = probe["start"], probe["travel"], obstacle["velocity"]
    here, there, duration = first["place"], last["place"], last["time"] - first["time"]
    for axis in range(len(start)):
        start[axis] = here[axis] - first["time"] * velocity[axis]
        travel[axis] = (there[axis] - here[axis]) - duration * velocity[axis]


@inner
def nearest_obstacle(
    obstacles: Records,
    cells: Cells | None,
    frame: Record,
    first: int,
    last: int,
    end: Record,
    probe: Record,
) -> tuple[float, int]:
    """From a track's `end`, the distance to the nearest of some obstacles, and which that is."""
    least, nearest = FAR, -1
    for number in range(first, last):
        if obstacles[number]["code"] != ABSENT:
            aim(obstacles[number], end, end, probe)
            distance = distance_to(obstacles[number], cells, frame, probe)
            if distance < least:
                least, nearest = distance, number
    return least, nearest


@inner
def find_normal(
    obstacles: Records, cells: Cells | None, frame: Record, nearest: int, end: Record, probe: Record
) -> None:
    """Set the probe's normal to the gradient of the distance that `nearest_obstacle` gave."""
    clear(probe["normal"])
    if nearest >= 0:
        aim(obstacles[nearest], end, end, probe)
        contact_with(obstacles[nearest], cells, frame, probe, np.inf, 1)


@inline
def while_leaving(
    cost: float, shortfall: float, at_start: float, target: float
) -> tuple[float, float]:
    """The cost, and the need to move, of a robot that began with the shortfall `at_start`."""
    need = shortfall - at_start + target
    if shortfall <= at_start + _ROUNDING * (at_start - target):
        return min(cost, target), min(need, target)
    return cost, need


@inline
def note_way(way: Record, along: float, probe: Record, sense: float) -> None:
    """Keep where along a stretch its shortfall is, and that shortfall's gradient there."""
    slope, normal, way["along"] = way["slope"], probe["normal"], along
    for axis in range(len(slope)):
        slope[axis] = sense * normal[axis]


@inline
def forget(to_mend: Floats) -> None:
    """Mark every stretch as one that was passed over."""
    for sphere in range(to_mend.shape[0]):
        for stretch in range(to_mend.shape[1]):
            to_mend[sphere, stretch] = -np.inf


@inner
def spread_gradient(
    weights: Floats, ways: Records, track: Records, dimensions: int, gradient: Floats
) -> None:
    """Add each stretch's gradient, times its weight `(K, S)`, to the points at its two ends."""
    for sphere in range(weights.shape[0]):
        for stretch in range(weights.shape[1]):
            weight = weights[sphere, stretch]
            if weight != 0:
                slope, along = ways[sphere, stretch]["slope"], ways[sphere, stretch]["along"]
                first, last = track[stretch]["point"], track[stretch + 1]["point"]
                for axis in range(min(len(slope), dimensions)):
                    gradient[first, sphere * dimensions + axis] += (
                        weight * (1 - along) * slope[axis]
                    )
                    gradient[last, sphere * dimensions + axis] += weight * along * slope[axis]


@inner
def spread_delays(
    weights: Floats, ways: Records, track: Records, pace: float, gradient: Floats
) -> None:
    """Add the gradient of `weights` `(S,)` through the times: a longer way arrives later."""
    later = 0.0
    for stretch in range(len(weights) - 1, -1, -1):
        first, last, own, along = track[stretch], track[stretch + 1], 0.0, 0.0
        if weights[stretch] != 0:
            own, along = weights[stretch] * ways[stretch]["by_time"], ways[stretch]["along"]
        length, rate = last["driven"] - first["driven"], pace * (later + along * own)
        for axis in range(gradient.shape[1] if length > 0 and rate != 0 else 0):
            slope = rate * (last["place"][axis] - first["place"][axis]) / length
            gradient[last["point"], axis] += slope
            gradient[first["point"], axis] -= slope
        # Standing at the end lasts until a fixed time.
        later += own if length > 0 else (1 - along) * own


@inner
def guide_and_gradient(
    to_mend: Floats, ways: Records, target: float, track: Records, dimensions: int, gradient: Floats
) -> float:
    """The guide for the stretches' shortfalls `to_mend` `(K, S)`. It adds its gradient."""
    guide = guide_of_worst(to_mend.reshape(to_mend.size), target)
    spread_gradient(to_mend, ways, track, dimensions, gradient)
    return max(guide, -FAR)
