"""The paper's rule: descend the last cost, corrected just enough to protect the ones above."""

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import ArrayT, to_kind, to_tensor
from lexsteer.core.errors import InputError
from lexsteer.core.host import on_host
from lexsteer.core.ops import cat, einsum, finite_or_zero
from lexsteer.core.problem import Problem
from lexsteer.core.rules.rule import Rule, Search, above_target
from lexsteer.core.solver import MAX_GUIDED_LEVELS, ordered_step, unit_gram


class DynamicBarrier(Rule):
    """Dynamic-barrier guidance. It protects higher costs to first order, and depends on units.

    With gradients a_k, the direction d is the nearest to a_L for which every higher level has
    a_k . d >= min(alpha max(c_k - t_k, 0), beta |a_k|^2), relaxed in order where they conflict.

    Args:
        step_size: The factor on d, before `max_step` shortens the step.
        alpha: How fast a cost above its target must fall. Zero still keeps it from rising.
        beta: Caps that demand by what the gradient can support.
    """

    def __init__(self, step_size: float, alpha: float = 1.0, beta: float = 1.0) -> None:
        self.step_size = checks.positive(step_size, "step_size")
        self.alpha = checks.non_negative(alpha, "alpha")
        self.beta = checks.non_negative(beta, "beta")

    def __repr__(self) -> str:
        return f"DynamicBarrier(step_size={self.step_size}, alpha={self.alpha}, beta={self.beta})"

    def settings(self) -> tuple[float, ...]:
        return self.step_size, self.alpha, self.beta

    def weights(self, problem: Problem, search: Search) -> Tensor:
        step_size, alpha, beta = problem.settings.unbind()
        point, order = search.current, problem.order
        unmet = above_target(problem, point)
        # Below its target, a built-in cost's guide points at the nearest obstacle, however far.
        # Never coming closer is not what that cost asks for, so there it counts as a hinge.
        counts = [
            unmet[:, row] if problem.levels[level].has_own_guide else torch.ones_like(unmet[:, row])
            for row, level in enumerate(order.guided)
        ]
        gradients = point.gradients.flatten(2) * torch.stack(counts, dim=1)[..., None]
        excess = order.only_guided(point.guides - order.targets).clamp_min(0)
        by_excess = torch.where(excess.isinf(), torch.inf, alpha * excess)
        required = torch.minimum(by_excess, beta * gradients.double().square().sum(-1))
        return step_size * _multipliers(gradients, required[:, :-1], unmet[:, -1:].double())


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
    rows, demands = to_tensor(gradients, "gradients"), to_tensor(required, "required")
    if rows.ndim < 2 or not 1 <= rows.shape[-2] <= MAX_GUIDED_LEVELS:
        raise InputError(
            f"gradients must have shape (..., L, D) with 1 to {MAX_GUIDED_LEVELS} levels L, "
            f"but have {tuple(rows.shape)}."
        )
    *batch, levels, size = rows.shape
    try:
        demands = demands.to(rows.device, torch.float64).expand(*batch, levels - 1)
    except RuntimeError as error:
        raise InputError(
            f"required must have shape {(*batch, levels - 1)}, one for each level but the last, "
            f"but has {tuple(demands.shape)}."
        ) from error
    count = rows.shape[:-2].numel()
    flat = finite_or_zero(rows.reshape(count, levels, size)).double()
    pull = flat.new_ones(count, 1)
    weights = _multipliers(flat, demands.reshape(count, levels - 1), pull)
    direction = _weighted_sum(weights, flat).view(*batch, size)
    dtype = rows.dtype if rows.is_floating_point() else torch.float64
    result: ArrayT = to_kind(direction.to(dtype), gradients)
    return result


@on_host
def _weighted_sum(weights: Tensor, gradients: Tensor) -> Tensor:
    return einsum("ml,mlp->mp", weights, gradients)


@on_host
def _multipliers(gradients: Tensor, required: Tensor, pull: Tensor) -> Tensor:
    """The weights `(M, L)` of the gradients in d, when the last has the weight `pull` `(M, 1)`."""
    if required.shape[1] == 0:
        return pull
    cosines, lengths, inverses = unit_gram(gradients)
    # d = pull a_L + s, where s is the shortest step that makes up what a_L leaves wanting.
    from_last = pull * lengths[:, -1:] * cosines[:, :-1, -1]
    demands = finite_or_zero(required * inverses[:, :-1] - from_last)
    return cat([ordered_step(cosines[:, :-1, :-1], demands) * inverses[:, :-1], pull], 1)
