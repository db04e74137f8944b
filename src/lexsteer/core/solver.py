"""The shortest step that meets linear demands in priority order. Both ordered rules use it.

Everything happens in the span of the L gradients, so only their Gram matrix is needed. Every
active set is tried, which is exact, has no branches and batches; the sets are built by doubling,
one Gram-Schmidt elimination for each level. The work grows as 2^L. All of it can run `on_host`.
"""

from math import inf

from torch import Tensor

from lexsteer.core import ops
from lexsteer.core.ops import at_least, finite_or_zero, minimum, sqrt, where

MAX_GUIDED_LEVELS = 8

# Gradients within 1e-6 rad of a span lie in it: float32 cannot tell them apart.
_DEPENDENT = 1e-12
# Relative slack for the rounding in float64 eliminations.
_ROUNDING = 1e-10


def unit_gram(gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For gradients `(M, L, P)`: their cosines `(M, L, L)`, lengths and inverse lengths `(M, L)`.

    All are float64. A zero gradient has zeros for all three.
    """
    gram = ops.gram(ops.double(gradients))
    lengths = finite_or_zero(sqrt(ops.diagonals(gram)))
    inverses = finite_or_zero(1 / lengths)
    return finite_or_zero(gram * inverses[:, :, None] * inverses[:, None]), lengths, inverses


def ordered_step(cosines: Tensor, demands: Tensor, room: Tensor | None = None) -> Tensor:
    """Weights w `(M, L)` of the shortest step s = sum_k w_k u_k with u_k . s >= demands_k.

    Each level gets its demand, or the most that the levels above it allow.

    Args:
        cosines: `(M, L, L)`, the Gram matrix of the unit gradients u_k.
        demands: `(M, L)`, finite; a negative one lets its cost rise that far.
        room: `(M, L)`. Level k may add at most `room_k`^2 to the squared length that the levels
            above it need, so nearly opposed gradients cannot blow the step up. None is no limit.
    """
    levels = demands.shape[1]
    # Candidates come last here, since work along a short last axis is slow. A vector is 2L
    # numbers: its dot products with the u_k, then its weights on them.
    gram, each = cosines.swapaxes(0, 2), ops.indices(levels, cosines)
    identity = (each[:, None] == each)[..., None] + ops.zeros_like(gram)
    # For each of S active sets: what it leaves of each gradient still to come (L, 2L, S, M), the
    # shortest point that meets its levels exactly (2L, S, M), and its squared length (S, M).
    remainders = ops.cat([gram, identity], 1)[:, :, None]
    points = ops.zeros_like(remainders[0])
    sizes = points[0]
    best, best_size, blur = points[:, 0], sizes[0], sizes[0] + _ROUNDING
    granted: list[Tensor] = []

    for level in range(levels):
        demand, direction, remainders = demands[:, level], remainders[0], remainders[1:]
        pivot = direction[level]
        # What nearly dependent gradients leave has large weights, and rounding to match.
        is_new = pivot > _DEPENDENT * (1 if level < 2 else (direction[levels:] ** 2).sum(0))
        inverse = where(is_new, 1 / pivot, 0.0)

        # From each set's point, go on towards this level's demand without leaving the set.
        attained = points[level]
        stride = at_least(demand - attained, 0) * inverse
        if room is not None:
            spare = best_size + room[:, level] ** 2 - sizes
            stride = minimum(stride, sqrt(at_least(spare - _ROUNDING * sizes, 0) * inverse))
        trials, trial_sizes = points + stride * direction, sizes + stride * stride * pivot

        if level == 0:
            best, best_size = trials[:, 0], trial_sizes[0]
        else:
            # Taking a gradient to lie in a span blurs its dot products by the angle ignored.
            blur = blur + 4 * sqrt(at_least(ops.amax(where(is_new, 0.0, pivot), 0), 0))
            slack = blur * sqrt(trial_sizes)
            allowed = trial_sizes < inf if room is None else spare >= -_ROUNDING * sizes
            for above, bound in enumerate(granted):
                allowed = allowed & (trials[above] >= bound - slack)
            reached = where(allowed, minimum(trials[level], demand), -inf)
            as_good = allowed & (reached >= ops.amax(reached, 0) - slack)
            candidate_sizes = where(as_good, trial_sizes, inf)
            size = ops.amin(candidate_sizes, 0)
            shortest = ops.pick(trials, candidate_sizes.argmin(0))
            # Should rounding rule out every trial, the step of the levels above still stands.
            found = size < inf
            best, best_size = where(found, shortest, best), where(found, size, best_size)

        if level < levels - 1:
            granted.append(minimum(best[level], demand))
            stride = (granted[-1] - attained) * inverse
            eliminated = remainders - (remainders[:, level] * inverse)[:, None] * direction
            points = ops.cat([points, points + stride * direction], 1)
            sizes = ops.cat([sizes, sizes + stride * stride * pivot], 0)
            remainders = ops.cat([remainders, eliminated], 2)

    return best[levels:].swapaxes(0, 1)
