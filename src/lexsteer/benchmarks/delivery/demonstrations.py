"""Generated routes to a goal around tall things. They know of no step and no lawn."""

from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

import lexsteer as ls
from lexsteer.benchmarks.delivery import policy
from lexsteer.benchmarks.delivery.layout import make_town
from lexsteer.benchmarks.delivery.town import Array, Kind, Patch, Town
from lexsteer.navigation.poses import turned

_SIDE = 40.0
_CELL = 0.2
_STARTS = 260
_LEAST_CLEARANCE = 0.55
_LOOK_AHEAD_CELLS = 5
_STRIDE = 0.22
_MAX_TURN = 0.4
# Each demonstrator likes some places better than others, so routes to one goal fan out.
_TASTE = 0.55
_TASTE_METRES = 4.0
_RAYS_PER_SECTOR = 3


class Demonstrations(NamedTuple):
    """n routes, each in the frame of the robot at its start."""

    ranges: Array  # (n, SECTORS)
    goals: Array  # (n, 2)
    steps: Array  # (n, HORIZON, 3): displacements, and changes of yaw


def demonstrate(rng: np.random.Generator) -> Demonstrations:
    """Routes from many starts to one goal, in a new part of a new town with some clutter."""
    scene, goal = _scene(rng)
    centres = (np.arange(round(_SIDE / _CELL)) + 0.5) * _CELL
    clearance = _CELL * ndimage.distance_transform_edt(scene.raster(centres, centres).kinds == 0)
    is_free = clearance > _LEAST_CLEARANCE
    cells = np.argwhere(is_free)
    goal_cell = cells[np.hypot(*(centres[cells[:, ::-1]] - goal).T).argmin()]
    knots = round(_SIDE / _TASTE_METRES)
    taste = ndimage.zoom(rng.normal(0, _TASTE, (knots, knots)), len(centres) / knots, order=2)
    prices = np.exp(taste) * (1 + 4 * np.exp((_LEAST_CLEARANCE - clearance) / 0.35))
    ways = ls.navigation.cost_to_go(np.where(is_free, prices, np.inf), tuple(goal_cell))

    # Starts near the goal or near an obstacle are where there is most to learn.
    distances = _CELL * np.hypot(*(cells - goal_cell).T)
    weights = (0.3 + np.exp(-clearance[is_free] / 2)) / (1 + distances) ** 1.4
    weights *= np.isfinite(ways.costs[is_free])
    starts = centres[rng.choice(cells, _STARTS, p=weights / weights.sum())[:, ::-1]]
    starts += rng.uniform(-_CELL, _CELL, starts.shape)
    to_goal = centres[goal_cell[::-1]] - starts
    yaws = np.arctan2(to_goal[:, 1], to_goal[:, 0]) + rng.normal(0, 0.8, _STARTS).clip(-1.57, 1.57)

    poses = _follow(ways, starts, yaws)
    is_clear = (clearance[_cells_of(poses[..., :2], ways)] > 0.4).all(axis=1)
    steps = np.diff(poses, axis=1)
    steps[..., :2] = turned(steps[..., :2], -yaws[:, None])
    everything = (_ranges(scene, starts, yaws), turned(to_goal, -yaws), steps)
    return Demonstrations(*(part[is_clear] for part in everything))


def _scene(rng: np.random.Generator) -> tuple[Town, Array]:
    """Tall patches within a square that starts at zero, and a goal in it."""
    town = make_town(int(rng.integers(2**32, 2**40))).flattened()  # No episode has such a seed.
    goal = np.array(town.doors[rng.integers(len(town.doors))])
    if rng.random() < 0.5:
        goal += rng.normal(0, 7, 2)
    corner = goal - rng.uniform(0.3, 0.7, 2) * _SIDE
    boxes = [np.array([patch.low, patch.high]) - corner for patch in town.patches]
    for _ in range(rng.integers(0, 30)):
        low = rng.uniform(0, _SIDE, 2)
        boxes.append(
            np.array([low, low + rng.permutation([rng.uniform(0.2, 1), 5 ** rng.uniform(-1, 1)])])
        )
    # No fence may be thinner than a cell.
    patches = [
        Patch(Kind.POST, tuple(low - 0.06), tuple(high + 0.06), 1.0)
        for low, high in boxes
        if (high > 0).all() and (low < _SIDE).all()
    ]
    return Town(tuple(patches), (), ()), goal - corner


def _follow(ways: ls.navigation.CostToGo, starts: Array, yaws: Array) -> Array:
    """Poses `(n, HORIZON + 1, 3)` of robots that chase a point a little further along the way."""
    ahead = ways.successors
    for _ in range(_LOOK_AHEAD_CELLS - 1):
        ahead = ways.successors.ravel()[ahead]
    poses = [np.column_stack([starts, yaws])]
    for _ in range(policy.HORIZON):
        place, yaw = poses[-1][:, :2], poses[-1][:, 2]
        rows, columns = np.unravel_index(ahead[_cells_of(place, ways)], ahead.shape)
        x, y = turned((np.column_stack([columns, rows]) + 0.5) * _CELL - place, -yaw).T
        bearing, is_moving = np.arctan2(y, x), np.hypot(x, y) > _STRIDE
        turn = bearing.clip(-_MAX_TURN, _MAX_TURN) * is_moving
        stride = _STRIDE * np.cos(bearing - turn).clip(min=0.15) * is_moving
        yaw = yaw + turn
        place = place + stride[:, None] * np.column_stack([np.cos(yaw), np.sin(yaw)])
        poses.append(np.column_stack([place, yaw]))
    return np.stack(poses, axis=1)


def _ranges(scene: Town, starts: Array, yaws: Array) -> Array:
    """What `policy.ranges_of` would make of a scan from each pose."""
    spread = np.linspace(-1, 1, 2 * _RAYS_PER_SECTOR + 1)[1::2] * np.pi / policy.SECTORS
    angles = (yaws[:, None, None] + policy.BEARINGS[:, None] + spread).astype(np.float32)
    inverses = 1 / np.stack([np.cos(angles), np.sin(angles)])
    ranges = np.full(angles.shape, policy.RANGE, dtype=np.float32)
    for patch in scene.patches:
        near = np.hypot(*(starts.clip(patch.low, patch.high) - starts).T) < policy.RANGE
        sides = (np.array([patch.low, patch.high])[..., None] - starts[near].T).astype(np.float32)
        first, second = sides[..., None, None] * inverses[:, near]
        enters, leaves = np.minimum(first, second).max(0), np.maximum(first, second).min(0)
        hits = np.where((enters < leaves) & (enters > 0), enters, np.inf)
        ranges[near] = np.minimum(ranges[near], hits)
    nearest: Array = ranges.min(axis=-1)
    return nearest


def _cells_of(points: Array, ways: ls.navigation.CostToGo) -> tuple[Any, Any]:
    cells = (points / _CELL).astype(int).clip(0, len(ways.costs) - 1)
    return cells[..., 1], cells[..., 0]
