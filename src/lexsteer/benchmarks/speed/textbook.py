"""The baseline: the paper's rule for two costs, as one would first write it in PyTorch.

It makes one autograd pass for each cost, solves the barrier in closed form, shortens the step to
the trust region, and ends with the cascade. It checks nothing, so it does less than the engine.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.interpolate import BSpline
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


def spline_basis(points: int, controls: int) -> Tensor:
    """`(points, controls)`: a clamped cubic B-spline at evenly spaced places."""
    knots = np.r_[[0] * 3, np.linspace(0, 1, controls - 2), [1] * 3]
    return torch.tensor(
        BSpline.design_matrix(np.linspace(0, 1, points), knots, 3).toarray()
    ).float()


def across_the_path(gradient: Tensor, controls: Tensor) -> Tensor:
    """The part of a gradient by control points that is perpendicular, with the first pinned."""
    tangents = torch.nn.functional.normalize(torch.gradient(controls, dim=1)[0], dim=-1)
    across = gradient - (gradient * tangents).sum(-1, keepdim=True) * tangents
    across[:, 0] = 0
    return across


def footprint_risk(cells: Tensor, half_width: float) -> PathCost:
    """On a square grid around the origin: the discounted mean of the worst 5 of 25 disc samples."""
    turn = torch.arange(25, device=cells.device)
    golden_angle = torch.pi * (3 - 5**0.5)
    disc = torch.view_as_real(torch.polar(0.4 * (turn / 24).sqrt(), golden_angle * turn))

    def cost(path: Tensor) -> Tensor:
        points = (path[:, :, None] + disc).flatten(0, 1)[None] / half_width
        samples = torch.nn.functional.grid_sample(cells[None, None], points, align_corners=False)
        risks = samples.view(*path.shape[:2], -1).topk(5).values.mean(-1)
        return (risks * 0.9 ** torch.arange(path.shape[1], device=path.device)).sum(-1)

    return cost
