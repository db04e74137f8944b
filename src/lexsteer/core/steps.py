"""Taking a step, and keeping it within every limit.

Steps are only ever shortened as a whole: clipping waypoint by waypoint would turn them, and undo
the protection of the higher levels. The kernels' arrays have each candidate's numbers as one axis.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import torch

from lexsteer.core.arrays import Floats, Indices
from lexsteer.core.decoder import Decoding
from lexsteer.core.kernels import inline, inner, lean_kernel, share_of
from lexsteer.core.pins import PinnedEnd

# Where a step's length is only known to first order, it aims at this share of max_step.
_CURVED_AIM = 0.97
# One that still proves too long is shortened by more each time, and at last given up.
_SHORTENINGS = (0.9999, 0.98, 0.9, 0.6, 0.0)
_SENSES = np.array([[[-1.0], [1.0]]])


class Kept(NamedTuple):
    """The first three arrays of a `Point`, as they were at some time."""

    actions: Floats
    path: Floats
    costs: Floats

    def copy(self) -> "Kept":
        """The same numbers, in arrays of their own."""
        return Kept(self.actions.copy(), self.path.copy(), self.costs.copy())


class Stepper:
    """Holds the actions that a decoder reads, and decodes them after every change.

    Args:
        dtype: The one that actions are returned in. They are decoded as it would hold them.
        limits: `(robots or 1, 2, A)`, for edits alone.
        is_finite: Whether all actions are. Those that are not count as zero.

    Attributes:
        actions: `(M, T', A')`, within the decoder's limits, but not rounded.
        bounds: `(robots or 1, 2, T' A')`: no edit goes beyond these.
        max_steps: `(M,)`: how far a step may move a waypoint, once `size_steps` has been called.
        longest: `(M,)`: how far it should aim to.
        dimensions: Of one waypoint.
        pin: What keeps the path's end in place, where the edit alone cannot.
    """

    def __init__(
        self,
        decoding: Decoding,
        dtype: torch.dtype,
        limits: Floats | None,
        max_deviation: float | None,
        *,
        is_finite: bool,
    ) -> None:
        self._decoding = decoding
        self.pin: PinnedEnd | None = None
        self.actions = actions = decoding.actions.copy()
        if not is_finite:
            actions[~np.isfinite(actions)] = 0.0
        count, rows, channels = actions.shape
        self._epsilon, tiny, greatest = _precision(dtype)
        self.is_limited = decoding.bounds is not None or limits is not None
        if self.is_limited:
            self.bounds = _bounds_of(decoding, limits, greatest)
        else:
            self.bounds = _no_bounds(rows * channels, greatest)
        if decoding.bounds is not None:
            by_robot = actions.reshape(len(decoding.bounds), -1, channels)
            np.minimum(by_robot, decoding.bounds[:, 1:], out=by_robot)
            np.maximum(by_robot, decoding.bounds[:, :1], out=by_robot)
        self.max_steps, self.longest = np.empty(count), np.empty(count)
        self._reach = None if max_deviation is None else np.full(count, max_deviation)

        self._flat, self._offsets = flat(actions), np.empty(actions.shape)
        self._rounding = (self._flat, self.bounds, self._epsilon, tiny, flat(decoding.actions))
        self.decode(np.arange(count))
        path = decoding.outputs["path"]
        self._path, self.dimensions = flat(path.values), path.shape[-1] if path.shape else 1
        self._room = np.empty(count, np.int64), np.empty(self._path.shape[1])

    def size_steps(self, max_steps: Floats | float) -> None:
        """Say how far a step may move a waypoint: one number, or one for each candidate."""
        self.max_steps[:] = max_steps
        self.longest[:] = max_steps * (1 if self._decoding.is_invertible else _CURVED_AIM)

    def fence_in(self, iterations: int) -> Floats:
        """Keep waypoints within reach of their start from now on, and return that reach `(M,)`.

        It is `max_deviation`, or else as far as so many steps lead.
        """
        if self._reach is None:
            self._reach = iterations * self.max_steps
        return self._reach

    def decode(self, live: Indices) -> None:
        """Decode the actions as they would be returned: within the limits, and rounded."""
        self._decoding.project(live, self.actions)
        _round_within(live, *self._rounding)
        self._decoding.decode(live)

    def rounded(self, actions: Floats) -> Floats:
        """Other `actions`, as they are returned."""
        rounded = np.empty(actions.shape)
        _round_within(np.arange(len(actions)), flat(actions), *self._rounding[1:-1], flat(rounded))
        return rounded

    def move(
        self, live: Indices, offsets: Floats, on_path: bool, start: Kept, *, is_step: bool = True
    ) -> Indices | None:
        """Add `offsets` and decode. Returns the candidates, if any, that break a limit even so."""
        fences = []
        if self._reach is not None:
            fences.append((flat(start.path), flat(start.actions), self._reach, 1.0))
        is_curved = not self._decoding.is_invertible
        before = self._flat.copy() if is_step and (self.is_limited or is_curved) else None
        if on_path:
            self._decoding.to_actions(live, offsets, self._offsets)
        is_cut = _add_within(live, self._offsets if on_path else offsets, self.bounds, self._flat)
        if is_cut and self.pin is not None:
            self.pin.make_up(live, self.actions, self.bounds)
        # A linear decoder moves the path just as planned, unless a limit cuts the step.
        if before is not None and (is_cut or is_curved):
            fences.append((self._path.copy(), before, self.max_steps, 1 + 1e3 * self._epsilon))
        self.decode(live)
        too_far = self._keep_within(live, fences) if fences else None
        if self.pin is None or not len(adrift := self.pin.adrift(live, self._epsilon)):
            return too_far
        return adrift if too_far is None else np.union1d(too_far, adrift)

    def _keep_within(
        self, live: Indices, fences: list[tuple[Floats, Floats, Floats, float]]
    ) -> Indices | None:
        """A fence is a path, its actions, how far from it a waypoint may be, and some slack."""
        for caution in _SHORTENINGS:
            for path, actions, limits, slack in fences:
                fence = (path, actions, limits, slack, caution)
                count = _draw_back(
                    live, self._path, *fence, self.dimensions, self._flat, *self._room
                )
                far: Indices = self._room[0][:count]
                if len(far):
                    self.decode(far)
                    break
            else:
                return None
        return np.array(far)


def flat(array: Floats) -> Floats:
    """A view with each candidate's numbers as one axis."""
    return array.reshape(len(array), -1)


def furthest_of(moves: Floats, dimensions: int) -> Floats:
    """`(M,)`: the length of the longest waypoint in each of `moves` `(M, ...)`."""
    points = moves.reshape(len(moves), -1, dimensions)
    lengths: Floats = np.sqrt(np.einsum("mpd,mpd->mp", points, points).max(axis=1))
    return lengths


def _bounds_of(decoding: Decoding, limits: Floats | None, greatest: float) -> Floats:
    """`(robots or 1, 2, T' A')`: the tightest of the decoder's, the call's and the dtype's."""
    _, rows, channels = decoding.actions.shape
    reach = np.full((1, 2, channels), greatest)
    if decoding.bounds is not None:
        reach = np.minimum(reach, _SENSES * decoding.bounds)
    if limits is not None:
        own = limits if limits.shape[2] == 1 else limits[..., decoding.channels]
        reach = np.minimum(reach, _SENSES * own)
    by_row: Floats = (_SENSES * reach)[:, :, None].repeat(rows, axis=2)
    return by_row.reshape(len(reach), 2, -1)


@lru_cache(maxsize=64)
def _no_bounds(size: int, greatest: float) -> Floats:
    return np.tile(greatest * _SENSES, size)


@cache
def _precision(dtype: torch.dtype) -> tuple[float, float, float]:
    """The spacing of numbers near 1, the least normal number, and the greatest."""
    info = torch.finfo(dtype)
    return info.eps, info.tiny, info.max


@inner
def furthest(move: Floats, dimensions: int) -> float:
    """The length of the longest waypoint in `move`, which lists their coordinates in turn."""
    # With a constant for the dimensions, the compiler writes out the inner loop.
    if dimensions == 2:
        return _furthest(move, 2)
    return _furthest(move, 3) if dimensions == 3 else _furthest(move, dimensions)


@inline
def _furthest(move: Floats, dimensions: int) -> float:
    longest = 0.0
    for waypoint in range(len(move) // dimensions):
        squared = 0.0
        for axis in range(dimensions):
            squared += move[np.uint64(waypoint * dimensions + axis)] ** 2
        longest = squared if squared > longest else longest
    return math.sqrt(longest)


@lean_kernel
def combine(
    live: Indices,
    weights: Floats,
    directions: Floats,
    moves: Floats,
    dimensions: int,
    longest: Floats,
    guided: Indices,
    offsets: Floats,
    multipliers: Floats,
    move: Floats,
) -> int:
    """Each candidate's step, shortened until no waypoint moves further than `longest`.

    Those that do not move leave `live`; the result is how many remain at its front. `move` is
    room for one of `moves`.
    """
    count = 0
    for m in live:
        size = 0.0
        for level in range(len(guided)):
            size += abs(weights[m, level])
        if not (0 < size < np.inf and longest[m] > 0):
            continue
        live[count] = m
        count += 1
        _weighted_sum(weights[m], 1.0, moves[m], move)
        share = min(longest[m] / furthest(move, dimensions), 1.0)
        _weighted_sum(weights[m], -share, directions[m], offsets[m])
        for level in range(len(guided)):
            multipliers[m, guided[level]] = weights[m, level]
    return count


@inline
def _weighted_sum(weights: Floats, factor: float, vectors: Floats, total: Floats) -> None:
    for index in range(len(total)):
        total[index] = 0.0
    for row in range(len(weights)):
        weight = factor * weights[row]
        for index in range(len(total) if weight != 0 else 0):
            total[index] += weight * vectors[row, index]


@lean_kernel
def _add_within(live: Indices, offsets: Floats, bounds: Floats, actions: Floats) -> bool:
    """Add `offsets` to `actions`. None goes beyond `bounds` `(robots or 1, 2, T A)`, or further.

    Returns whether that cut any short.
    """
    changes, cut = offsets.reshape(actions.shape), 0
    for m in live:
        own = share_of(m, len(actions), len(bounds))
        for index in range(actions.shape[1]):
            old, offset = actions[m, index], changes[m, index]
            low, high = bounds[own, 0, index], bounds[own, 1, index]
            new = min(max(old + offset, min(low, old)), max(high, old))
            # Adding zero would turn -0.0 into 0.0, and what is not edited must stay bit for bit.
            actions[m, index] = new if abs(offset) > 0 else old
            cut += (offset != 0) & ((new <= low) | (new >= high))
    return cut > 0


@lean_kernel
def _round_within(
    live: Indices, actions: Floats, bounds: Floats, epsilon: float, tiny: float, rounded: Floats
) -> None:
    """`actions` as the output's dtype holds them, given its `epsilon` and least normal number.

    A number that is within `bounds` stays so.
    """
    is_double, is_single = epsilon < 1e-10, 1e-10 < epsilon < 1e-5
    for m in live:
        own, crosses = share_of(m, len(actions), len(bounds)), False
        for index in range(actions.shape[1]):
            exact = actions[m, index]
            rounded[m, index] = near = exact if is_double else np.float64(np.float32(exact))
            crosses |= (near < bounds[own, 0, index]) | (near > bounds[own, 1, index])
        for index in range(0 if is_double or (is_single and not crosses) else actions.shape[1]):
            exact = actions[m, index]
            spacing = math.ldexp(epsilon, math.frexp(max(abs(exact), tiny))[1] - 1)
            near = np.rint(exact / spacing) * spacing
            if near < bounds[own, 0, index] <= exact:
                near += spacing
            elif near > bounds[own, 1, index] >= exact:
                near -= spacing
            rounded[m, index] = near


@lean_kernel
def _draw_back(
    live: Indices,
    paths: Floats,
    anchor_paths: Floats,
    anchor_actions: Floats,
    limits: Floats,
    slack: float,
    caution: float,
    dimensions: int,
    actions: Floats,
    drawn: Indices,
    move: Floats,
) -> int:
    """How many candidates have a waypoint over `slack` times their limit from the anchor's.

    They are listed in `drawn`. Their `actions` are drawn back towards it: to `caution` times the
    limit, if the decoder is linear. `move` is room for one path.
    """
    count = 0
    for m in live:
        for index in range(len(move)):
            move[index] = paths[m, index] - anchor_paths[m, index]
        distance = furthest(move, dimensions)
        if distance > slack * limits[m]:
            aim = caution * limits[m]
            drawn[count] = m
            count += 1
            for index in range(actions.shape[1]):
                change = actions[m, index] - anchor_actions[m, index]
                if change != 0:
                    actions[m, index] = anchor_actions[m, index] + aim / distance * change
    return count
