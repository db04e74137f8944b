"""The kernels of decoders that are linear: scale some channels, turn them, delay them, sum them.

Rows of a path `(1 + T', D)` come after the robot's present position.
"""

import math
from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Records
from lexsteer.core.kernels import inline, kernel

AXIS = np.dtype(
    [
        ("is_summed", np.int64),  # whether each row is a change
        ("scale", np.float64),
        ("offset", np.float64),
        ("origin", np.float64),  # added to the whole path
        ("gain", np.float64),
    ]
)


class Channels(NamedTuple):
    """How D axes are read from a chunk. Arrays have an axis for the robots, except `lag`."""

    axes: Records  # (D,) of `AXIS`
    headings: Floats  # ()
    lag: Floats  # (order, D): how much of each earlier displacement carries on
    motion: Floats  # (order, D): those before the first row, the latest first


@kernel
def read_channels(
    live: Indices,
    chunks: Floats,
    is_change: bool,
    paths: Floats,
    axes: Records,
    headings: Floats,
    lag: Floats,
    motion: Floats,
) -> None:
    """The `paths` `(M, G, 1 + T', D)` of `chunks` `(M, G, T', D)`, or how far a change moves them."""
    count, whole, rows = len(chunks), 0.0 if is_change else 1.0, paths.shape[2] - 1
    for m in live:
        own, past = axes[m * len(axes) // count], motion[m * len(motion) // count]
        for level in range(chunks.shape[1]):
            chunk, path = chunks[m, level], paths[m, level, 1:]
            for d in range(len(own)):
                scale, offset = own[d]["scale"], whole * own[d]["offset"]
                for row in range(rows):
                    path[row, d] = offset + scale * chunk[row, d]
            _turn(path, headings[m * len(headings) // count])
            for d in range(len(own)):
                for row in range(rows if len(lag) else 0):
                    step = own[d]["gain"] * path[row, d]
                    for back in range(len(lag)):
                        step += lag[back, d] * (
                            path[row - 1 - back, d] if back < row else whole * past[back - row, d]
                        )
                    path[row, d] = step
                origin, total = whole * own[d]["origin"], 0.0
                if own[d]["is_summed"]:
                    for row in range(rows):
                        total += path[row, d]
                        path[row, d] = origin + total
                else:
                    for row in range(rows):
                        path[row, d] += origin


@kernel
def write_channels(
    live: Indices,
    vectors: Floats,
    is_gradient: bool,
    chunks: Floats,
    axes: Records,
    headings: Floats,
    lag: Floats,
    motion: Floats,
) -> None:
    """From `vectors` `(M, 1 + T', D)` at the waypoints to `chunks` `(M, T', D)`.

    A gradient by the path becomes one by the actions. Otherwise a move of the path becomes the
    change of the actions that makes it.
    """
    count, rows = len(chunks), vectors.shape[1] - 1
    steps = np.empty((rows, vectors.shape[2]))
    for m in live:
        own, given, chunk = axes[m * len(axes) // count], vectors[m, 1:], chunks[m]
        for d in range(len(own)):
            carry, summed, gain = 0.0, own[d]["is_summed"], own[d]["gain"]
            if is_gradient:
                for row in range(rows - 1, -1, -1):
                    steps[np.uint64(row), d] = carry = given[np.uint64(row), d] + (
                        carry if summed else 0.0
                    )
            else:
                for row in range(rows):
                    steps[row, d], carry = given[row, d] - carry, given[row, d] if summed else 0.0
            for row in range(rows - 1 if len(lag) else -1, -1, -1):
                for back in range(min(len(lag), row)):
                    if is_gradient:
                        steps[row - 1 - back, d] += lag[back, d] * steps[row, d]
                    else:
                        steps[row, d] -= lag[back, d] * steps[row - 1 - back, d]
                steps[row, d] *= gain if is_gradient else 1 / gain
        _turn(steps, -headings[m * len(headings) // count])
        for d in range(len(own)):
            scale = own[d]["scale"] if is_gradient else 1 / own[d]["scale"]
            for row in range(rows):
                chunk[row, d] = scale * steps[row, d]


@inline
def _turn(vectors: Floats, angle: float) -> None:
    if angle != 0:
        cos, sin = math.cos(angle), math.sin(angle)
        for row in range(len(vectors)):
            x, y = vectors[row, 0], vectors[row, 1]
            vectors[row, 0], vectors[row, 1] = cos * x - sin * y, sin * x + cos * y
