"""One delivery as a Gymnasium environment, scored on the town's own geometry."""

from typing import Any

import gymnasium
import numpy as np

from lexsteer.benchmarks.delivery.pairs import Pair
from lexsteer.benchmarks.delivery.scout import WHEEL_RADIUS, WHEELS, Scout
from lexsteer.benchmarks.delivery.town import STEP_LIMIT, Array, Kind, Town

PERIOD = 0.2
TIME_LIMIT = 300.0
ARRIVAL = 1.0
_TIPPED = np.cos(np.radians(45))
# A robot that has neither moved nor turned this much in this time is going nowhere.
_STALL_STEPS = round(15 / PERIOD)
_STALL_METRES, _STALL_RADIANS = 0.25, 0.5
# Rings on the robot, as complex numbers: round each wheel, and round the corners of its body.
_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 17))
_CORNERS = np.array([0.46 + 0.19j, 0.46 - 0.19j, -0.46 + 0.19j, -0.46 - 0.19j])
_RINGS = np.vstack(
    [WHEELS @ [[1], [1j]] + WHEEL_RADIUS * _CIRCLE, _CORNERS[:, None] + 0.03 * _CIRCLE]
)


class DeliveryWorld(gymnasium.Env[Array, Array]):
    """An action is `(speed, turn rate)` for one `PERIOD`; the observation is `(x, y, yaw)`."""

    def __init__(self, town: Town, pair: Pair) -> None:
        self.town, self.pair = town, pair
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,), np.float64)
        self.action_space = gymnasium.spaces.Box(-1.5, 1.5, (2,), np.float64)
        self.reset()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Put the robot at rest on the start."""
        super().reset(seed=seed)
        self.scout = Scout(self.town, self.pair.start)
        self.trail = [self.scout.pose]
        self._pushes: list[bool] = []
        self._touches: list[bool] = []
        return self.trail[-1], {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Drive. The episode ends on arrival, on tipping over, or after a long stall."""
        self.scout.drive(action[0], action[1], PERIOD)
        self.trail.append(self.scout.pose)
        self._pushes.append(bool(action.any()))
        self._touches.append(self.scout.touches_obstacle)
        ends = self.succeeded or self._is_tipped() or self._is_stalled()
        is_late = PERIOD * len(self._pushes) >= TIME_LIMIT
        return self.trail[-1], float(self.succeeded), ends, is_late, {}

    @property
    def succeeded(self) -> bool:
        """Whether the robot is at the door."""
        return bool(np.hypot(*(self.trail[-1][:2] - self.pair.door)) <= ARRIVAL)

    def traversability_failure(self) -> str | None:
        """How the ground or an obstacle ended the episode, if one did."""
        if self.succeeded:
            return None
        if self._is_tipped():
            return "tipped over"
        if not any(self._pushes[-_STALL_STEPS:]):
            return None
        # A stall counts at any touch. A robot that is still moving must have been scraping along.
        least = 0 if self._is_stalled() else 0.5
        if np.mean(self._touches[-_STALL_STEPS:]) > least:
            return "stuck at an obstacle"
        poses = np.array(self.trail[-_STALL_STEPS:])
        return "stuck at a step" if self._share_at_step(poses) > least else None

    def door_is_behind(self) -> bool:
        """Whether the door is behind the robot, where the policy cannot be told to go."""
        *place, yaw = self.trail[-1]
        return bool(np.subtract(self.pair.door, place) @ (np.cos(yaw), np.sin(yaw)) < 0)

    def measures(self) -> dict[str, float]:
        """Metres driven in all and with the centre on lawn, and what was met on the way."""
        poses = np.array(self.trail)
        lengths = np.linalg.norm(np.diff(poses[:, :2], axis=0), axis=1)
        on_lawn = self.town.survey((poses[1:, :2] + poses[:-1, :2]) / 2).kinds == Kind.LAWN
        return {
            "lawn_m": float(lengths @ on_lawn),
            "driven_m": float(lengths.sum()),
            "curb_episodes": float(self._share_at_step(poses) > 0),
            "contact_episodes": float(any(self._touches)),
        }

    def _share_at_step(self, poses: Array) -> float:
        """The share of `poses` in which a wheel or a corner is at a step over the limit."""
        x, y, yaw = poses.T[..., None, None]
        rims = x + 1j * y + np.exp(1j * yaw) * _RINGS
        heights, kinds = self.town.survey(np.stack([rims.real, rims.imag], axis=-1))
        is_low = kinds < Kind.HOUSE
        steps = (np.abs(np.diff(heights)) >= STEP_LIMIT) & is_low[..., 1:] & is_low[..., :-1]
        return float(np.any(steps, axis=(1, 2)).mean())

    def _is_tipped(self) -> bool:
        return bool(self.scout.transform[2, 2] < _TIPPED)

    def _is_stalled(self) -> bool:
        if len(self.trail) <= _STALL_STEPS:
            return False
        changes = np.array(self.trail[-_STALL_STEPS:]) - self.trail[-1]
        moved, turned = np.hypot(*changes[:, :2].T), np.abs(np.angle(np.exp(1j * changes[:, 2])))
        return bool(moved.max() < _STALL_METRES and turned.max() < _STALL_RADIANS)
