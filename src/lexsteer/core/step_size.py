"""How far a step may move a waypoint, if the user does not say."""

from collections.abc import Sequence

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.cost import Level
from lexsteer.core.decoder import Output
from lexsteer.core.steps import furthest_of

_SHARE_OF_EXTENT, _MOST_OF_EXTENT = 1 / 20, 1 / 5
_STEPS_TO_MEND = 4
# A proposal that leads less than this share of the way that it must give has no size to go by.
_STANDING = 1 / 50


def steps_from_size(path: Output, dimensions: int, levels: Sequence[Level]) -> Floats:
    """`(M,)`: a share of how far each proposal leads, given the guided `levels` as it scores.

    The share grows if the highest level or a hard one needs that, going by their gradients. It
    stays bounded, so that no robot leaps, unless the robot all but stands and must give way.
    """
    rows = path.values[:, int(not path.knows_present) :]
    extent = furthest_of(rows - rows[:, :1], dimensions)
    steps: Floats = np.where(extent < np.inf, _SHARE_OF_EXTENT * extent, 0.0)
    for level in levels:
        counts = (level is levels[0] or level.hard_limit is not None) | (extent == 0)
        if level.target > -np.inf and counts.any():
            distance = counts * _distance_to_target(level)
            most = np.where(extent < _STANDING * distance, np.inf, _MOST_OF_EXTENT * extent)
            steps = np.fmax(steps, np.minimum(distance / _STEPS_TO_MEND, most))
    return steps


def _distance_to_target(level: Level) -> Floats:
    """To first order, how far the waypoints must move if each goes its own best way."""
    excess = level.guides[:, level.number] - level.target
    slope = sum(np.abs(gradients).sum(axis=(1, 2)) for gradients in level.by_output.values())
    is_known = (excess > 0) & (excess < np.inf) & (slope > 0)
    distance: Floats = np.divide(excess, slope, out=np.zeros(len(excess)), where=is_known)
    return distance
