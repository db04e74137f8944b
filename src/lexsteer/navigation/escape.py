"""Leaving a dead end without a route: by heading for open places where the robot has not been."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lexsteer.navigation.poses import Floats, turned

# The robot is stuck once it has driven this far without coming nearer, or stayed for so many steps.
_FUTILE_METRES, _FUTILE_STEPS = 3.0, 10
_STAYING = 0.1
_NEARER = 0.3
_LONGEST_ESCAPE = 200.0  # After that, the robot heads for the goal again, from wherever it is.
_WAY_OUT = 1.0  # nearer than it had ever been, which ends an escape
# The trail has a crumb for each such stretch, and for each such turn on the spot.
_CRUMB_METRES, _CRUMB_RADIANS, _MOST_CRUMBS = 0.25, 0.25, 2000
_SIGHT = 6.0
_RAYS = turned(np.array([1.0, 0]), np.linspace(0, 2 * np.pi, 36, endpoint=False))
_ENDS = (_SIGHT * np.array([0.35, 0.55, 0.75, 1.0])[:, None, None] * _RAYS).reshape(-1, 2)
_SHARES = np.linspace(0, 1, 17)[:, None]
# A place counts as further from the goal, by so many metres for each one driven near it.
_STALE, _NEAR = 1.8, 1.2
_METRES_PER_RADIAN = 2.0  # that the robot must turn towards it
# The last target counts as this much nearer, until the robot has left so many crumbs.
_LOYALTY, _LOYAL_CRUMBS = 1.0, 10


class Escape:
    """Remembers the robot's trail to one goal, and picks other targets while it `is_stuck`."""

    def __init__(self, place: Floats, heading: float, goal: Floats) -> None:
        self.is_stuck = False
        self._goal, self._place, self._heading = goal, place, heading
        self._nearest, self._futile_metres = math.inf, 0.0
        self._last_moved = (place, heading)
        self._halts = self._crumbs_since_choice = 0
        self._target: Floats | None = None
        self._crumbs: deque[Floats] = deque([place], maxlen=_MOST_CRUMBS)

    def is_for(self, goal: Floats) -> bool:
        """Whether `goal` is still the same one, give or take a little."""
        return bool(np.linalg.norm(goal - self._goal) <= _WAY_OUT)

    def follow(self, place: Floats, heading: float, goal: Floats) -> None:
        """Note where the robot and its goal are now."""
        self._goal, self._place = goal, place
        self._drop_crumbs(heading)
        self._count_halts(heading)
        distance = float(np.linalg.norm(goal - place))
        is_nearer = distance < self._nearest - (_WAY_OUT if self.is_stuck else _NEARER)
        if is_nearer or self._futile_metres > _LONGEST_ESCAPE:
            self._nearest, self._futile_metres = distance, 0.0
            self.is_stuck, self._target = False, None
        is_futile = self._futile_metres > _FUTILE_METRES or self._halts >= _FUTILE_STEPS
        self.is_stuck = (self.is_stuck or is_futile) and distance > _WAY_OUT

    def target(self, heading: float, are_open: Callable[[Floats], NDArray[np.bool_]]) -> Floats:
        """Where `(2,)` to send a stuck robot: to the end of an open, straight way.

        `are_open` tells that of some ways `(N, T, 2)` from the robot.
        """
        place, goal, kept = self._place, self._goal, self._target
        is_in_sight = np.linalg.norm(goal - place) <= _SIGHT
        ends = np.vstack([place + _ENDS, goal]) if is_in_sight else place + _ENDS
        is_open = are_open(place + _SHARES * (ends - place)[:, None])
        if (is_in_sight and is_open[-1]) or not is_open.any():
            return goal
        ends = ends[is_open]
        scores = self._scores(ends, heading)
        # A narrow way is open only from right before it, so the robot keeps to what it has chosen.
        if (
            kept is not None
            and self._crumbs_since_choice < _LOYAL_CRUMBS
            and np.linalg.norm(kept - place) > _NEAR
            and self._scores(kept[None], heading)[0] - _LOYALTY <= scores.min()
        ):
            return kept
        best: Floats = ends[scores.argmin()]
        self._target, self._crumbs_since_choice = best, 0
        return best

    def _scores(self, ends: Floats, heading: float) -> Floats:
        """For each of `ends` `(N, 2)`, in metres; the lowest is the most promising."""
        squares = ((ends[:, None] - np.array(self._crumbs)) ** 2).sum(axis=-1)
        driven_near = _CRUMB_METRES * np.exp(-squares / (2 * _NEAR**2)).sum(axis=1)
        ahead, left = turned(ends - self._place, -heading).T
        scores: Floats = np.linalg.norm(ends - self._goal, axis=1) + _STALE * driven_near
        scores += _METRES_PER_RADIAN * np.abs(np.arctan2(left, ahead))
        return scores

    def _count_halts(self, heading: float) -> None:
        place, old_heading = self._last_moved
        # Turning is part of an escape. Before one, it is dithering.
        turn = abs(math.remainder(heading - old_heading, math.tau)) * self.is_stuck
        self._halts += 1
        if np.linalg.norm(self._place - place) > _STAYING or turn > _CRUMB_RADIANS:
            self._halts, self._last_moved = 0, (self._place, heading)
        elif self._halts % _FUTILE_STEPS == 0 and self._target is not None:
            # It cannot get there. The newest crumb must stay the robot's own.
            self._crumbs.extend([*[self._target] * _LOYAL_CRUMBS, self._crumbs[-1]])
            self._target = None

    def _drop_crumbs(self, heading: float) -> None:
        last = self._crumbs[-1]
        gap = float(np.linalg.norm(self._place - last))
        count = min(int(gap / _CRUMB_METRES), _MOST_CRUMBS)
        crumbs = [
            last + (self._place - last) * k * _CRUMB_METRES / gap for k in range(1, count + 1)
        ]
        if not crumbs and abs(math.remainder(heading - self._heading, math.tau)) > _CRUMB_RADIANS:
            crumbs = [last]
        if crumbs:
            self._crumbs.extend(crumbs)
            self._heading = heading
        self._futile_metres += count * _CRUMB_METRES
        self._crumbs_since_choice += count
