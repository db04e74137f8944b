"""Model-predictive path tracking, with the model, limits and costs of NavDP's tracker.

It tries a lattice of control sequences in place of a numerical solver. One cost is added: without
it, a robot whose path sets out backwards would stand still instead of turning.
"""

from itertools import product

import numpy as np

from lexsteer.benchmarks.delivery.town import Array
from lexsteer.navigation.poses import turned

SPEED = 0.5
TURN_RATE = 0.5
_STEP = 0.1
_HORIZON = 15
_CHECKED = slice(2, None, 3)
_SWITCH = 6  # the step at which a sequence may change its turn rate
_SPACING = SPEED * _STEP * 3
_FREE_HEADING_ERROR = 0.6


def _lattice() -> tuple[Array, Array, Array, Array]:
    """Each sequence's first control `(S, 2)`, checked positions `(S, 10)`, last yaw and effort."""
    speeds, turns = np.linspace(0, SPEED, 6), np.linspace(-TURN_RATE, TURN_RATE, 21)
    speed, first, second = np.hsplit(np.array(list(product(speeds, turns, turns[::5]))), 3)
    turn = np.where(np.arange(_HORIZON) < _SWITCH, first, second)
    yaw = _STEP * (turn.cumsum(1) - turn)
    positions = _STEP * (speed * np.stack([np.cos(yaw), np.sin(yaw)])).cumsum(-1)
    effort = (0.02 * speed**2 + 0.15 * turn**2).sum(1)
    return np.hstack([speed, first]), np.hstack(positions[..., _CHECKED]), yaw[:, -1], effort


_CONTROLS, _POSITIONS, _YAWS, _EFFORT = _lattice()


def track(path: Array, pose: Array) -> Array:
    """The next `(speed, turn rate)` along `path` `(T, 2)`, for a robot at `(x, y, yaw)`."""
    x, y = turned(path - pose[:2], -pose[2]).T
    arc = np.append(0, np.hypot(np.diff(x), np.diff(y)).cumsum())
    places = np.linspace(0, arc[-1], 8 * len(arc))
    nearest = places[np.hypot(np.interp(places, arc, x), np.interp(places, arc, y)).argmin()]
    ahead = nearest + _SPACING * np.arange(1, 1 + _POSITIONS.shape[1] // 2)
    x, y = np.interp(ahead, arc, x), np.interp(ahead, arc, y)
    facing_away = (np.abs(np.arctan2(y[-1], x[-1]) - _YAWS) - _FREE_HEADING_ERROR).clip(min=0)
    costs = 10 * ((_POSITIONS - np.append(x, y)) ** 2).sum(1) + _EFFORT
    control: Array = _CONTROLS[(costs + 6 * np.hypot(x[-1], y[-1]) * facing_away).argmin()]
    return control
