"""The shortest step that meets linear demands in priority order. Both ordered rules use it.

Everything happens in the span of the L gradients, so only their Gram matrix is needed. Every
active set is tried, which is exact, has no branches and batches; the sets are built by doubling,
one Gram-Schmidt elimination for each level. The work grows as 2^L.
"""

import torch
from torch import Tensor

from lexsteer.engine.arrays import finite_or_zero, matmul

MAX_GUIDED_LEVELS = 8

# Gradients within 1e-6 rad of a span lie in it: float32 cannot tell them apart.
_DEPENDENT = 1e-12
# Relative slack for the rounding in float64 eliminations.
_ROUNDING = 1e-10


def unit_gram(gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For gradients `(M, L, P)`: their cosines `(M, L, L)`, lengths and inverse lengths `(M, L)`.

    All are float64. A zero gradient has zeros for all three.
    """
    precise = gradients.double()
    gram = matmul(precise, precise.mT)
    lengths = finite_or_zero(gram.diagonal(dim1=1, dim2=2).sqrt())
    inverses = finite_or_zero(lengths.reciprocal())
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
    count, levels = demands.shape
    # A vector is a row of 2L numbers: its dot products with the u_k, then its weights on them.
    identity = torch.eye(levels, dtype=cosines.dtype, device=cosines.device)
    # For each active set: the shortest point that meets its levels exactly, that point's squared
    # length, and what the set leaves of each gradient still to come.
    points = cosines.new_zeros(count, 1, 2 * levels)
    sizes = cosines.new_zeros(count, 1)
    remainders = torch.cat([cosines, identity.expand_as(cosines)], dim=-1)[:, None]
    best, best_size = points, sizes
    granted: list[Tensor] = []
    blur = torch.full_like(sizes, _ROUNDING)
    squared_room = None if room is None else room.square().split(1, dim=1)

    for level, demand in enumerate(demands.split(1, dim=1)):
        direction, remainders = remainders[:, :, 0], remainders[:, :, 1:]
        pivot = direction[..., level]
        is_new = pivot > _DEPENDENT
        inverse = torch.where(is_new, pivot.reciprocal(), 0.0)

        # From each set's point, go on towards this level's demand without leaving the set.
        attained = points[..., level]
        stride = (demand - attained).relu() * inverse
        if squared_room is not None:
            spare = best_size + squared_room[level] - sizes
            stride = stride.minimum((spare.sub(sizes, alpha=_ROUNDING).relu() * inverse).sqrt())
        trials = points.addcmul(stride[..., None], direction)
        trial_sizes = sizes.addcmul(stride * stride, pivot)

        if level == 0:
            best, best_size = trials, trial_sizes
        else:
            # Taking a gradient to lie in a span blurs its dot products by the angle ignored.
            ignored = pivot.masked_fill(is_new, 0.0).amax(1, keepdim=True)
            blur = blur.add(ignored.relu().sqrt(), alpha=4)
            slack = blur * trial_sizes.sqrt()
            allowed = trial_sizes < torch.inf if room is None else spare >= -_ROUNDING * sizes
            for above, bound in enumerate(granted):
                allowed = allowed & (trials[..., above] >= bound - slack)
            reached = torch.where(allowed, torch.minimum(trials[..., level], demand), -torch.inf)
            as_good = allowed & (reached >= reached.amax(1, keepdim=True) - slack)
            size, index = torch.where(as_good, trial_sizes, torch.inf).min(1, keepdim=True)
            # Should rounding rule out every trial, the step of the levels above still stands.
            found = size < torch.inf
            shortest = trials.gather(1, index[..., None].expand_as(best))
            best = torch.where(found[..., None], shortest, best)
            best_size = torch.where(found, size, best_size)

        if level < levels - 1:
            granted.append(torch.minimum(best[..., level], demand))
            stride = (granted[-1] - attained) * inverse
            overlap = remainders[..., level] * inverse[..., None]
            eliminated = remainders - overlap[..., None] * direction[:, :, None]
            points = torch.cat([points, points.addcmul(stride[..., None], direction)], dim=1)
            sizes = torch.cat([sizes, sizes.addcmul(stride * stride, pivot)], dim=1)
            remainders = torch.cat([remainders, eliminated], dim=1)

    return best[:, 0, levels:]
