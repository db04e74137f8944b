"""The baseline: the paper's rule for two costs, as one would first write it in PyTorch.

It makes one autograd pass for each cost, solves the barrier in closed form, shortens the step to
the trust region, and ends with the cascade. It checks nothing, so it does less than the engine.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

PathCost = Callable[[Tensor], Tensor]
_TINY = 1e-12


def steer(
    parameters: Tensor,
    to_path: Callable[[Tensor], Tensor],
    costs: tuple[PathCost, PathCost],
    tolerances: Sequence[float],
    *,
    step_size: float,
    max_step: float,
    iterations: int,
    restrict: Callable[[Tensor, Tensor], Tensor] = lambda gradient, _: gradient,
) -> Tensor:
    """The chosen path, after refining `parameters` `(N, K, D)`, which `to_path` decodes."""
    for _ in range(iterations):
        parameters = parameters.detach().requires_grad_()
        path = to_path(parameters)
        top, lower = (cost(path) for cost in costs)
        (protect,) = torch.autograd.grad(top.sum(), parameters, retain_graph=True)
        (descend,) = torch.autograd.grad(lower.sum(), parameters)
        with torch.no_grad():
            protect, descend = restrict(protect, parameters), restrict(descend, parameters)
            size = protect.square().sum((1, 2))
            wanting = torch.minimum(top.clamp_min(0), size) - (protect * descend).sum((1, 2))
            multiplier = (wanting / size.clamp_min(_TINY)).clamp_min(0)
            step = step_size * (descend + multiplier[:, None, None] * protect)
            share = (max_step / step.norm(dim=-1).amax(1).clamp_min(_TINY)).clamp_max(1)
            parameters = parameters - share[:, None, None] * step

    with torch.no_grad():
        path = to_path(parameters)
        survivors = torch.ones(len(path), dtype=torch.bool, device=path.device)
        for cost, tolerance in zip(costs, tolerances, strict=True):
            values = torch.where(survivors, cost(path), torch.inf)
            survivors = values <= values.min() + tolerance
        return path[values.argmin()]
