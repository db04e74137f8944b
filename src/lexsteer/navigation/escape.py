"""Leaving a dead end without a route: by heading for open places where the robot has not been."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from lexsteer.navigation.poses import Floats, turned

# The robot is stuck once it has driven this far, or been asked this often, without coming nearer.
_FUTILE_METRES, _FUTILE_STEPS = 3.0, 50
_NEARER = 0.3
_WAY_OUT = 1.0  # nearer than it had ever been, which ends an escape
_CRUMB_SPACING, _MOST_CRUMBS = 0.25, 2000
_SIGHT = 6.0
_RAYS = turned(np.array([1.0, 0]), np.linspace(0, 2 * np.pi, 36, endpoint=False))
_LENGTHS = _SIGHT * np.array([0.35, 0.55, 0.75, 1.0])
_SHARES = np.linspace(0, 1, 17)[:, None]
# A place counts as further from the goal, by so many metres for each one driven near it...
_STALE, _NEAR = 2.5, 1.5
# ...and for each radian that the robot must turn towards it.
_TURNING = 1.0
# The last target counts as this much nearer, until the robot has driven this far.
_LOYALTY, _LOYAL_METRES = 1.0, 2.0


class Escape:
    """Remembers the robot's trail to one goal, and picks other targets while it `is_stuck`."""

    def __init__(self) -> None:
        self._begin(np.full(2, np.inf))

    def target(
        self,
        place: Floats,
        heading: float,
        goal: Floats,
        are_open: Callable[[Floats], NDArray[np.bool_]],
    ) -> Floats:
        """Where `(2,)` to send the policy now: the goal, or else the end of an open straight way.

        `are_open` tells which of some ways `(N, T, 2)` from the robot meet every objective.
        """
        self._note(place, goal)
        if not self.is_stuck:
            return goal
        ends = place + (_LENGTHS[:, None, None] * _RAYS).reshape(-1, 2)
        if np.linalg.norm(goal - place) <= _SIGHT:
            ends = np.vstack([ends, goal])
        ends = ends[are_open(place + _SHARES * (ends - place)[:, None])]
        if len(ends) and (ends[-1] == goal).all():
            return goal
        # A narrow way is open only from right before it, so the robot keeps to what it has chosen.
        kept = self._target
        if kept is None or self._metres_left <= 0 or np.linalg.norm(kept - place) < _NEAR:
            kept = None
        options = ends if kept is None else np.vstack([kept, ends])
        if not len(options):
            return goal
        scores = self._scores(options, place, heading)
        scores[0] -= 0 if kept is None else _LOYALTY
        if kept is None or scores.argmin():
            self._target, self._metres_left = options[scores.argmin()], _LOYAL_METRES
        assert self._target is not None
        return self._target

    def _scores(self, ends: Floats, place: Floats, heading: float) -> Floats:
        """For each of `ends` `(N, 2)`, in metres; the lowest is the most promising."""
        squares = ((ends[:, None] - np.array(self._crumbs)) ** 2).sum(axis=-1)
        driven_near = _CRUMB_SPACING * np.exp(-squares / (2 * _NEAR**2)).sum(axis=1)
        ahead, left = turned(ends - place, -heading).T
        scores: Floats = np.linalg.norm(ends - self._goal, axis=1) + _STALE * driven_near
        return scores + _TURNING * np.abs(np.arctan2(left, ahead))

    def _begin(self, goal: Floats) -> None:
        self._goal, self._nearest, self.is_stuck = goal, np.inf, False
        self._futile_crumbs = self._futile_steps = 0
        self._target: Floats | None = None
        self._metres_left = 0.0
        self._crumbs: deque[Floats] = deque(maxlen=_MOST_CRUMBS)

    def _note(self, place: Floats, goal: Floats) -> None:
        if not np.linalg.norm(goal - self._goal) <= _WAY_OUT:
            self._begin(goal)
            self._crumbs.append(place)
        last = self._crumbs[-1]
        gap = float(np.linalg.norm(place - last))
        count = min(int(gap / _CRUMB_SPACING), _MOST_CRUMBS)
        self._crumbs.extend(
            last + (place - last) * k * _CRUMB_SPACING / gap for k in range(1, count + 1)
        )
        self._futile_crumbs, self._futile_steps = (
            self._futile_crumbs + count,
            self._futile_steps + 1,
        )
        self._metres_left -= count * _CRUMB_SPACING + _LOYAL_METRES / _FUTILE_STEPS

        distance = float(np.linalg.norm(goal - place))
        if distance < self._nearest - (_WAY_OUT if self.is_stuck else _NEARER):
            self._nearest, self.is_stuck = distance, False
            self._target = None
            self._futile_crumbs = self._futile_steps = 0
        has_strayed = _CRUMB_SPACING * self._futile_crumbs > _FUTILE_METRES
        self.is_stuck = has_strayed or (self._futile_steps > _FUTILE_STEPS and distance > _WAY_OUT)
