"""The paper's rule: descend the last cost, corrected just enough to protect the ones above."""

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import ArrayT, Flags, Floats, Indices, read_floats, to_numpy
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inner, kernel
from lexsteer.core.rule import Rule, Search
from lexsteer.core.solver import MAX_GUIDED_LEVELS, normalise, ordered_step, work_shape


class DynamicBarrier(Rule):
    """Dynamic-barrier guidance. It protects higher costs to first order, and depends on units.

    With gradients a_k, the direction d is the nearest to a_L for which every higher level has
    a_k . d >= min(alpha max(c_k - t_k, 0), beta |a_k|^2), relaxed in order where they conflict.

    Args:
        step_size: The factor on d, before `max_step` shortens the step.
        alpha: How fast a cost above its target must fall. Zero still keeps it from rising.
        beta: Caps that demand by what the gradient can support.
    """

    checks_order, rounds = False, 1

    def __init__(self, step_size: float, alpha: float = 1.0, beta: float = 1.0) -> None:
        self.step_size = checks.positive(step_size, "step_size")
        self.alpha = checks.non_negative(alpha, "alpha")
        self.beta = checks.non_negative(beta, "beta")

    def __repr__(self) -> str:
        return f"DynamicBarrier(step_size={self.step_size}, alpha={self.alpha}, beta={self.beta})"

    def weights(self, search: Search) -> Floats:
        point, order = search.point, search.order
        gram, required, pull = (
            point.gram.copy(),
            np.zeros(point.turn.shape),
            np.zeros(len(point.gram)),
        )
        levels = (order.targets, order.guided, search.has_guide)
        _demands(
            search.live,
            point.costs,
            point.guides,
            *levels,
            float(self.alpha),
            float(self.beta),
            gram,
            required,
            pull,
        )
        weights = np.zeros(point.turn.shape)
        _multipliers(
            search.live, gram, required, pull, weights, np.empty(work_shape(len(order.guided) - 1))
        )
        return self.step_size * weights


def barrier_direction(gradients: ArrayT, required: ArrayT) -> ArrayT:
    """The direction d nearest to the last gradient with a_k . d >= required_k for the others.

    Where the demands conflict, the first is met as well as it can be, then the second as well as
    the first allows, and so on. Non-finite entries of a gradient count as zero.

    Args:
        gradients: `(..., L, D)`, highest priority first, with L at most 8.
        required: `(..., L - 1)`, the decrease that each of the higher levels demands.

    Returns:
        `(..., D)`, in the kind and dtype of `gradients`. A step of descent subtracts it.
    """
    (rows, kind), demands = read_floats(gradients, "gradients"), to_numpy(required, "required")
    if rows.ndim < 2 or not 1 <= rows.shape[-2] <= MAX_GUIDED_LEVELS:
        raise InputError(
            f"gradients must have shape (..., L, D) with 1 to {MAX_GUIDED_LEVELS} levels L, "
            f"but have {rows.shape}."
        )
    *batch, levels, size = rows.shape
    count, wanted = int(np.prod(batch)) if len(batch) != 1 else batch[0], (*batch, levels - 1)
    try:
        demands = demands if demands.shape == wanted else np.broadcast_to(demands, wanted).copy()
    except ValueError as error:
        raise InputError(
            f"required must have shape {wanted}, one for each level but the last, "
            f"but has {demands.shape}."
        ) from error
    directions = _directions(
        rows.reshape(count, levels, size),
        demands.reshape(count, levels - 1),
        np.empty(work_shape(levels - 1)),
    )
    result: ArrayT = kind.restored(directions.reshape(*batch, size))
    return result


@kernel
def _demands(
    live: Indices,
    costs: Floats,
    guides: Floats,
    targets: Floats,
    guided: Indices,
    has_guide: Flags,
    alpha: float,
    beta: float,
    gram: Floats,
    required: Floats,
    pull: Floats,
) -> None:
    """The decrease that each level requires, and whether the last one pulls at all."""
    for m in live:
        for row, level in enumerate(guided):
            is_unmet = costs[m, level] > targets[level]
            # Below its target, a built-in cost's guide points at the nearest obstacle, however far.
            # Never coming closer is not what that cost asks for, so there it counts as a hinge.
            for other in range(len(guided) if has_guide[row] and not is_unmet else 0):
                gram[m, row, other] = gram[m, other, row] = 0.0
            excess = max(guides[m, level] - targets[level], 0.0)
            required[m, row] = min(
                alpha * excess if excess < np.inf else np.inf, beta * gram[m, row, row]
            )
            pull[m] = 1.0 if is_unmet else 0.0


@kernel
def _multipliers(
    live: Indices, gram: Floats, required: Floats, pull: Floats, weights: Floats, work: Floats
) -> None:
    """The `weights` `(M, L)` of the gradients in d, when the last has the weight `pull` `(M,)`."""
    levels = gram.shape[1]
    above = levels - 1
    cosines, inverses = np.empty((levels, levels)), np.empty(levels)
    demands, room = np.empty(above), np.full(above, np.inf)
    for m in live:
        normalise(gram[m], cosines, inverses)
        # d = pull a_L + s, where s is the shortest step that makes up what a_L leaves wanting.
        for row in range(above):
            demand = (required[m, row] - pull[m] * gram[m, row, above]) * inverses[row]
            demands[row] = demand if np.isfinite(demand) else 0.0
        ordered_step(cosines, demands, room, work, weights[m])
        for row in range(above):
            weights[m, row] *= inverses[row]
        weights[m, above] = pull[m]


@kernel
def _directions(gradients: Floats, required: Floats, work: Floats) -> Floats:
    count, levels, size = gradients.shape
    gram, weights = np.empty((count, levels, levels)), np.empty((count, levels))
    _clear_non_finite(gradients.reshape(-1))
    for m in range(count):
        for row in range(levels):
            for column in range(row + 1):
                product = 0.0
                for index in range(size):
                    product += gradients[m, row, index] * gradients[m, column, index]
                gram[m, row, column] = gram[m, column, row] = product
    _multipliers(np.arange(count), gram, required, np.ones(count), weights, work)
    directions = np.zeros((count, size))
    for m in range(count):
        for row in range(levels):
            for index in range(size):
                directions[m, index] += weights[m, row] * gradients[m, row, index]
    return directions


@inner
def _clear_non_finite(values: Floats) -> None:
    for index in range(len(values)):
        values[index] = values[index] if abs(values[index]) < np.inf else 0.0
