"""A spinning LiDAR on a mast, cast against the town with MuJoCo's rays."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from lexsteer.benchmarks.delivery.scout import TOWN_GROUP, Scout

MOUNT = np.array([0.0, 0.0, 1.0])
"""Where it is in the robot's frame."""
MAX_RANGE = 12.0
RANGE_NOISE = 0.015
DROPOUT = 0.02
_ELEVATIONS = np.radians(np.linspace(-45, 2, 64))[:, None]
_AZIMUTHS = np.linspace(0, 2 * np.pi, 256, endpoint=False)
_DIRECTIONS = np.stack(
    np.broadcast_arrays(
        np.cos(_ELEVATIONS) * np.cos(_AZIMUTHS),
        np.cos(_ELEVATIONS) * np.sin(_AZIMUTHS),
        np.sin(_ELEVATIONS),
    ),
    axis=-1,
).reshape(-1, 3)


def scan(scout: Scout, rng: np.random.Generator) -> NDArray[np.float32]:
    """The returns `(P, 3)` of one turn, in the robot's frame. Each ray stops at its first hit."""
    transform, count = scout.transform, len(_DIRECTIONS)
    rotation = transform[:3, :3]
    source = transform[:3, 3] + rotation @ MOUNT
    ranges, geoms = np.empty(count), np.empty(count, dtype=np.int32)
    rays = (_DIRECTIONS @ rotation.T).ravel()
    mujoco.mj_multiRay(
        scout.model,
        scout.data,
        source,
        rays,
        TOWN_GROUP,
        True,
        -1,
        geoms,
        ranges,
        None,
        count,
        MAX_RANGE,
    )
    returns = (ranges > 0) & (ranges < MAX_RANGE) & (rng.random(count) > DROPOUT)
    ranges += RANGE_NOISE * rng.standard_normal(count)
    points: NDArray[np.float32] = (MOUNT + _DIRECTIONS * ranges[:, None]).astype(np.float32)
    return points.compress(returns, axis=0)
