"""The shortest step that meets linear demands in priority order. Both ordered rules use it.

Everything happens in the span of the L gradients, so only their Gram matrix is needed. Every
active set is tried, which is exact. The sets are built by doubling, with one Gram-Schmidt
elimination for each level, so the work grows as 2^L.
"""

from functools import cache

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.kernels import inline, inner

MAX_GUIDED_LEVELS = 8

# Gradients within 1e-6 rad of a span lie in it: a float32 network cannot tell them apart.
_DEPENDENT = 1e-12
# Relative slack for the rounding in the eliminations.
_ROUNDING = 1e-10


@cache
def work_shape(levels: int) -> tuple[int, int, int]:
    """The room that `ordered_step` needs: for each active set, L + 2 vectors.

    A vector is its dot products with the unit gradients, its weights on them, and its squared
    length. The first L are what the set leaves of each gradient. Then come the shortest point that
    meets the set's levels exactly, and a trial. One more set holds the best step, and the demands.
    """
    return (1 << max(levels - 1, 0)) + 1, levels + 2, 2 * levels + 1


@inline
def normalise(gram: Floats, cosines: Floats, inverses: Floats) -> None:
    """From the gradients' `gram` `(L, L)`, their `cosines` and one over their lengths, or zeros."""
    for row in range(len(gram)):
        is_usable = 1e-300 < gram[row, row] < np.inf
        inverses[row] = 1 / np.sqrt(gram[row, row]) if is_usable else 0.0
        for column in range(row + 1):
            scale = inverses[row] * inverses[column]
            cosines[row, column] = cosines[column, row] = (
                gram[row, column] * scale if scale else 0.0
            )


@inner
def ordered_step(
    cosines: Floats, demands: Floats, room: Floats, work: Floats, weights: Floats
) -> None:
    """The `weights` w of the shortest step s = sum_k w_k u_k with u_k . s >= demands_k.

    Each level gets its demand, or the most that the levels above it allow.

    Args:
        cosines: The Gram matrix of the unit gradients u_k.
        demands: `(L,)`, finite; a negative one lets its cost rise that far.
        room: `(L,)`. Level k may add at most `room_k`^2 to the squared length that the levels
            above it need, so nearly opposed gradients cannot blow the step up. It may be infinite.
        work: An array of `work_shape`.
    """
    levels = len(demands)
    point, trial, size, last = levels, levels + 1, 2 * levels, len(work) - 1
    best, granted = 0, 1  # rows of the last set
    for index in range(size + 1):
        work[0, point, index] = work[last, best, index] = 0.0
    for row in range(levels):
        for column in range(levels):
            work[0, row, column] = cosines[row, column]
            work[0, row, levels + column] = 1.0 if row == column else 0.0

    sets, blur = 1, _ROUNDING
    for level in range(levels):
        demand, ignored = demands[level], 0.0
        budget = work[last, best, size] + room[level] ** 2
        # From each set's point, go on towards this level's demand without leaving the set.
        for each in range(sets):
            pivot = work[each, level, level]
            # What nearly dependent gradients leave has large weights, and rounding to match.
            spread = 0.0
            for index in range(levels, size):
                spread += work[each, level, index] ** 2
            is_new = pivot > _DEPENDENT * (1.0 if level < 2 else spread)
            work[each, level, size] = inverse = 1 / pivot if is_new else 0.0
            ignored = ignored if is_new else max(ignored, pivot)
            reached = work[each, point, size]
            stride = max(demand - work[each, point, level], 0.0) * inverse
            spare = budget - reached - _ROUNDING * reached
            if stride * stride * pivot > spare:
                stride = np.sqrt(max(spare, 0.0) * inverse)
            for index in range(size):
                work[each, trial, index] = (
                    work[each, point, index] + stride * work[each, level, index]
                )
            fits = budget - reached >= -_ROUNDING * reached
            work[each, trial, size] = reached + stride * stride * pivot if fits else np.inf

        # Taking a gradient to lie in a span blurs its dot products by the angle ignored.
        blur += 4 * np.sqrt(ignored) if level else 0.0
        furthest = -np.inf
        for each in range(sets):
            slack = blur * np.sqrt(work[each, trial, size])
            for above in range(level):
                if work[each, trial, above] < work[last, granted, above] - slack:
                    work[each, trial, size] = np.inf
            if work[each, trial, size] < np.inf:
                furthest = max(furthest, min(work[each, trial, level], demand))
        # Should rounding rule out every trial, the step of the levels above still stands.
        shortest = np.inf
        for each in range(sets):
            length = work[each, trial, size]
            if length < shortest and work[each, trial, level] >= furthest - blur * np.sqrt(length):
                shortest = length
                for index in range(size + 1):
                    work[last, best, index] = work[each, trial, index]

        if level < levels - 1:
            work[last, granted, level] = min(work[last, best, level], demand)
            _add_level(work, sets, level, work[last, granted, level])
            sets *= 2
    for level in range(levels):
        weights[level] = work[last, best, levels + level]


@inline
def _add_level(work: Floats, sets: int, level: int, granted: float) -> None:
    """Follow the first `sets` with as many in which `level` gets exactly what it was granted."""
    levels = work.shape[1] - 2
    point, size = levels, 2 * levels
    for old in range(sets):
        inverse = work[old, level, size]
        for row in range(level + 1, point + 1):
            share = ((granted if row == point else 0.0) - work[old, row, level]) * inverse
            for index in range(size):
                work[sets + old, row, index] = (
                    work[old, row, index] + share * work[old, level, index]
                )
        stride = (granted - work[old, point, level]) * inverse
        work[sets + old, point, size] = work[old, point, size] + stride**2 * work[old, level, level]
