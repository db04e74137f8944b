"""The kernels of decoders that are linear: scale some channels, turn them, delay them, sum them.

Rows of a path `(1 + T', D)` come after the robot's present position.
"""

import math
from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Indices, Records
from lexsteer.core.kernels import inline, inner, lean_kernel, share_of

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


@lean_kernel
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
    """The `paths` `(M, G, 1 + T', D)` of `chunks` `(M, G, T', D)`, or how a change moves them."""
    count, whole, rows = len(chunks), 0.0 if is_change else 1.0, paths.shape[2] - 1
    for m in live:
        own, past = axes[share_of(m, count, len(axes))], motion[share_of(m, count, len(motion))]
        heading = headings[share_of(m, count, len(headings))]
        is_plain = heading == 0 and len(lag) == 0
        for level in range(chunks.shape[1]):
            chunk, path = chunks[m, level], paths[m, level, 1:]
            if not is_plain:
                _turn_and_delay(chunk, whole, own, heading, lag, past, path)
            given = chunk if is_plain else path
            for d in range(len(own)):
                scale = own[d]["scale"] if is_plain else 1.0
                offset, origin = is_plain * whole * own[d]["offset"], whole * own[d]["origin"]
                if own[d]["is_summed"]:
                    total = 0.0
                    for row in range(rows):
                        total += offset + scale * given[row, d]
                        path[row, d] = origin + total
                else:
                    for row in range(rows):
                        path[row, d] = origin + (offset + scale * given[row, d])


@inner
def _turn_and_delay(
    chunk: Floats,
    whole: float,
    axes: Records,
    heading: float,
    lag: Floats,
    past: Floats,
    steps: Floats,
) -> None:
    """What each row of `chunk` does in the workspace, before any sum."""
    for d in range(len(axes)):
        scale, offset = axes[d]["scale"], whole * axes[d]["offset"]
        for row in range(len(steps)):
            steps[row, d] = offset + scale * chunk[row, d]
    _turn(steps, heading)
    for d in range(len(axes)):
        for row in range(len(steps) if len(lag) else 0):
            step = axes[d]["gain"] * steps[row, d]
            for back in range(len(lag)):
                earlier = steps[row - 1 - back, d] if back < row else whole * past[back - row, d]
                step += lag[back, d] * earlier
            steps[row, d] = step


@lean_kernel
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
    for m in live:
        own, given, steps = axes[share_of(m, count, len(axes))], vectors[m, 1:], chunks[m]
        heading = headings[share_of(m, count, len(headings))]
        for d in range(len(own)):
            carry, summed, gain = 0.0, own[d]["is_summed"], own[d]["gain"]
            # Turning mixes the axes, so it must come before their scales.
            scale = 1.0 if heading else _inverse_unless(is_gradient, own[d]["scale"])
            if is_gradient:
                for row in range(rows - 1, -1, -1):
                    carry = given[np.uint64(row), d] + (carry if summed else 0.0)
                    steps[np.uint64(row), d] = scale * carry
            else:
                for row in range(rows):
                    steps[row, d] = scale * (given[row, d] - carry)
                    carry = given[row, d] if summed else 0.0
            for row in range(rows - 1 if len(lag) else -1, -1, -1):
                for back in range(min(len(lag), row)):
                    if is_gradient:
                        steps[row - 1 - back, d] += lag[back, d] * steps[row, d]
                    else:
                        steps[row, d] -= lag[back, d] * steps[row - 1 - back, d]
                steps[row, d] *= _inverse_unless(is_gradient, gain)
        _turn(steps, -heading)
        for d in range(len(own) if heading else 0):
            for row in range(rows):
                steps[row, d] *= _inverse_unless(is_gradient, own[d]["scale"])


@inline
def _inverse_unless(is_gradient: bool, factor: float) -> float:
    return factor if is_gradient else 1 / factor


@inline
def _turn(vectors: Floats, angle: float) -> None:
    if angle != 0:
        cos, sin = math.cos(angle), math.sin(angle)
        for row in range(len(vectors)):
            x, y = vectors[row, 0], vectors[row, 1]
            vectors[row, 0], vectors[row, 1] = cos * x - sin * y, sin * x + cos * y
