"""Seeded scenes of thin walls and lawns between a start and a goal. Lengths are in metres.

Paths are scored here by dense sampling in NumPy, independently of the steering costs.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lexsteer.benchmarks.toy.policy import GOAL_X, GOAL_Y

Array = NDArray[np.float64]

START = np.zeros(2)
GOAL_RADIUS = 0.3
WALL_ENTRY = 0.01  # going deeper than this into a wall is a violation
WALLS = 3
LAWNS = 3
_SPACING = 0.002  # of the points that score a path


@dataclass(frozen=True)
class Scene:
    """A goal `(2,)`, and walls and lawns as rows of low and high corner `(K, 4)`."""

    goal: Array
    walls: Array
    lawns: Array

    @classmethod
    def draw(cls, seed: int) -> "Scene":
        """A scene whose walls and lawns lie around the straight way, clear of both its ends."""
        random = np.random.default_rng(seed)
        goal = np.array([random.uniform(*GOAL_X), random.uniform(*GOAL_Y)])

        def boxes(sizes: Array, spread: float) -> Array:
            centres = random.uniform(0.25, 0.75, (len(sizes), 1)) * goal
            centres[:, 1] += random.uniform(-spread, spread, len(sizes))
            return np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=1)

        walls = random.uniform((0.1, 1.5), (0.3, 3.0), (WALLS, 2))
        lengthwise = random.random((WALLS, 1)) < 0.3
        lawns = random.uniform((1.5, 2.0), (3.0, 5.0), (LAWNS, 2))
        return cls(goal, boxes(np.where(lengthwise, walls[:, ::-1], walls), 2.8), boxes(lawns, 2.5))

    def score(self, path: Array) -> tuple[float, float, float]:
        """The deepest wall entry, the distance on lawn, and the length of `path` `(T, 2)`."""
        along = np.concatenate([[0], np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()])
        places = np.linspace(0, along[-1], int(along[-1] / _SPACING) + 2)
        points = np.stack([np.interp(places, along, axis) for axis in path.T], axis=1)
        entry = max(_depth(points, self.walls).max(), 0.0)
        on_lawn = (_depth(points, self.lawns) > 0).mean()
        return float(entry), float(on_lawn * along[-1]), float(along[-1])


def _depth(points: Array, boxes: Array) -> Array:
    """How deep each point is in any box; negative outside."""
    margins = np.concatenate(
        [points[:, None] - boxes[:, :2], boxes[:, 2:] - points[:, None]], axis=2
    )
    depth: Array = margins.min(axis=2).max(axis=1)
    return depth
