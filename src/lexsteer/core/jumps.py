"""Smooth sideways jumps, from which later rounds set out. They are the same in every call."""

from functools import lru_cache

import numpy as np

from lexsteer.core.arrays import Floats

JUMPS = 16
"""How many plans one round tries for each robot."""

# The jumps' lengths, as shares of a round's size. A jump past the search's reach is drawn back.
_SHORTEST, _LONGEST = 0.2, 1.2
_WAVES = 3


def jumps_for(paths: Floats, frozen: float, number: int, *, pins_end: bool) -> Floats:
    """The shapes, of any size, of round `number`'s jumps across `paths` `(B JUMPS, 1 + T', W)`.

    The `frozen` share of the waypoints stays, and so does the last one if the edit `pins_end`.
    """
    rows, width = paths.shape[1:]
    shapes = _shapes(rows, width, int(frozen * (rows - 1)), number, pins_end)
    chords = (paths[::JUMPS, -1] - paths[::JUMPS, 1])[:, None, :, None]
    lengths = np.linalg.norm(chords, axis=2, keepdims=True)
    along = chords / np.where((lengths > 0) & (width > 1), lengths, np.inf)
    across: Floats = shapes - shapes @ along * along.swapaxes(2, 3)
    return across.reshape(paths.shape)


@lru_cache(maxsize=256)
def jump_shares(number: int) -> Floats:
    """`(JUMPS,)`: the length of each jump in a round, as a share of its size."""
    rungs = (np.arange(JUMPS // 2) + np.random.default_rng(number).random()) / (JUMPS // 2)
    shares: Floats = (_SHORTEST * (_LONGEST / _SHORTEST) ** rungs).repeat(2)
    return shares


@lru_cache(maxsize=256)
def _shapes(rows: int, width: int, frozen: int, number: int, pins_end: bool) -> Floats:
    """Random sums of slow waves, each followed by its mirror image."""
    rng = np.random.default_rng(number)
    along = np.concatenate([np.zeros(frozen), np.linspace(0, 1, rows - frozen)])[:, None]
    orders = np.arange(1, 1 + _WAVES)
    waves = np.sin(np.pi * along * orders) / orders
    if not pins_end:
        waves = np.hstack([waves, np.sin(np.pi / 2 * along) ** 2])
    shapes = waves @ rng.normal(size=(JUMPS // 2, waves.shape[1], width))
    return np.stack([shapes, -shapes], axis=1).reshape(JUMPS, rows, width)
