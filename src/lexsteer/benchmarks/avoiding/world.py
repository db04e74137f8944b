"""A rod that crosses three rows of cylinders. Lengths are in metres, in the table's frame.

The world scores motion with its own NumPy geometry, independently of the steering costs.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Route = tuple[int, ...]
"""One gate for each row, counted from the smallest x."""

START = (0.525, -0.28)
FINISH_Y = 0.35
ROD_RADIUS = 0.01
MAX_STEPS = 250
ROW_Y = (-0.10, 0.08, 0.26)
ROW_X = ((0.5,), (0.425, 0.575), (0.35, 0.5, 0.65))
ROW_RADIUS = (0.03, 0.025, 0.025)
GATE_Y = (-0.13, 0.05, 0.26)
"""Where D3IL decides each row's gate: the first two count 3 cm ahead of their row."""
CYLINDERS = tuple(
    (x, y, radius) for xs, y, radius in zip(ROW_X, ROW_Y, ROW_RADIUS, strict=True) for x in xs
)
ROUTES: tuple[Route, ...] = tuple(product(*(range(len(xs) + 1) for xs in ROW_X)))

# A least-squares fit to the demonstrations: v = DAMPING v + STIFFNESS (set-point - position).
LAG_DAMPING = 0.805
LAG_STIFFNESS = 0.106


class AvoidingWorld(gymnasium.Env[Array, Array]):
    """An action `(2,)` moves the set-point; the observation is `(x, y, dx, dy)` of the rod.

    The rod follows the set-point exactly, or with `lag` as the recorded arm did. Touching a
    cylinder anywhere along a step ends the episode. `extra` adds `(x, y, radius)` cylinders.
    """

    def __init__(self, extra: Sequence[Sequence[float]] = (), *, lag: bool = False) -> None:
        self.cylinders = np.array([*CYLINDERS, *extra], dtype=float)
        self.lag = lag
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,), np.float64)
        self.action_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float64)
        self.reset()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Put the rod at rest on D3IL's start, or on `options["start"]`."""
        super().reset(seed=seed)
        self.position = np.array((options or {}).get("start", START), dtype=float)
        self.set_point = self.position
        self.velocity = np.zeros(2)
        self.trail = [self.position]
        self.gates: list[int] = []
        self.collided = False
        return self.observation, {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Advance by one control step of 35 ms. The reward is 1 on success."""
        self.set_point = self.set_point + action
        gap = self.set_point - self.position
        self.velocity = LAG_DAMPING * self.velocity + LAG_STIFFNESS * gap if self.lag else gap
        self.collided = self._touches_during_step()
        self.position = self.position + self.velocity
        self.trail.append(self.position)
        row = len(self.gates)
        if row < len(GATE_Y) and self.position[1] >= GATE_Y[row]:
            self.gates.append(int(np.searchsorted(ROW_X[row], self.position[0])))
        ended = self.collided or self.succeeded
        return self.observation, float(self.succeeded), ended, len(self.trail) > MAX_STEPS, {}

    @property
    def observation(self) -> Array:
        """The rod's position and its last displacement."""
        return np.concatenate([self.position, self.velocity])

    @property
    def last_motion(self) -> Array:
        """The rod's last two displacements `(2, 2)`, the latest first."""
        return np.diff(([self.trail[0]] * 2 + self.trail[-3:])[-3:], axis=0)[::-1]

    def gates_missed(self, route: Route) -> float:
        """The share of `route`'s gates that the rod did not take, or never reached."""
        return 1 - sum(
            taken == wanted for taken, wanted in zip(self.gates, route, strict=False)
        ) / len(route)

    @property
    def succeeded(self) -> bool:
        """Whether the rod has passed the finish line untouched."""
        return bool(self.position[1] > FINISH_Y) and not self.collided

    def _touches_during_step(self) -> bool:
        offsets = self.cylinders[:, :2] - self.position
        share = np.clip(offsets @ self.velocity / max(self.velocity @ self.velocity, 1e-18), 0, 1)
        distances = np.linalg.norm(offsets - share[:, None] * self.velocity, axis=1)
        return bool((distances < self.cylinders[:, 2] + ROD_RADIUS).any())
