"""The refinement loop, the same for every rule, eager or compiled."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from lexsteer.core.host import on_host
from lexsteer.core.loop import repeat
from lexsteer.core.ops import can_branch_on, cast, finite_or_zero, where_rows
from lexsteer.core.problem import Point, Problem
from lexsteer.core.rules.rule import Rule, Search
from lexsteer.core.trust_region import is_admissible, spline_fit, step_from


class Refined(NamedTuple):
    """A flat batch of M candidates after refinement. A non-finite one has NaN costs and paths."""

    candidates: Tensor  # (M, T, A), in the input's dtype
    paths: Tensor
    paths_before: Tensor
    costs: Tensor  # (M, L)
    costs_before: Tensor
    multipliers: Tensor  # (M, L): the weight of each gradient in the last step


class _Progress(NamedTuple):
    search: Search
    weights: Tensor  # (M, G), of the last step
    used: Tensor  # (), of the iterations that moved anything


def refine(
    problem: Problem, rule: Rule, candidates: Tensor, iterations: Tensor | None
) -> tuple[Refined, Tensor]:
    """Refine `candidates` `(M, T, A)` for `iterations` `()`, at least 1; None only scores them.

    The number that were used comes second.
    """
    finite = candidates.isfinite().flatten(1).all(1)
    # Costs never see a NaN, which could make one of them raise for all candidates.
    actions = problem.limited(finite_or_zero(candidates).to(problem.max_step.dtype))
    if iterations is None:
        path, costs = problem.score(actions)
        results = (path, path, costs, costs, torch.zeros_like(costs))
        used = costs.new_zeros(())
    else:
        start = problem.evaluate(actions)
        search, weights, used = _search(problem, rule, start, finite, iterations)
        actions, path, costs = search.best[:3]
        results = (path, start.path, costs, start.costs, problem.order.all_levels(weights))
    refined = Refined(
        where_rows(finite, actions.to(candidates.dtype), candidates),
        *[where_rows(finite, result, torch.full_like(result, torch.nan)) for result in results],
    )
    return refined, used


def _search(
    problem: Problem, rule: Rule, start: Point, finite: Tensor, iterations: Tensor
) -> _Progress:
    is_plain = torch.compiler.is_compiling() or not problem.needs_autograd
    evaluate = problem.evaluate if is_plain else partial(_with_autograd, problem)

    def try_out(search: Search, actions: Tensor) -> Search:
        trial = evaluate(actions)
        return rule.observe(problem, search, start, trial, is_admissible(problem, trial, start))

    def iterate(progress: _Progress) -> tuple[_Progress, Tensor]:
        search = progress.search
        weights, moving, used = _usable(rule.weights(problem, search), finite, progress.used)
        if not can_branch_on(moving) or moving:
            search = try_out(search, step_from(problem, search.current, start, weights))
        return _Progress(search, weights, used), moving

    search = rule.begin(problem, start)
    if problem.subspace.fit_error is not None:
        search = try_out(search, spline_fit(problem, start))
    weights = torch.zeros_like(start.gradients[:, :, 0, 0])
    return repeat(
        iterate, _Progress(search, weights, weights.new_zeros(())), iterations, problem.deadline
    )


@on_host
def _usable(weights: Tensor, finite: Tensor, used: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The weights for the `finite` candidates, whether any moves, and `used` counted on."""
    weights = finite_or_zero(cast(weights, used.dtype)) * finite[:, None]
    moving = (weights != 0).any()
    return weights, moving, used + moving


def _with_autograd(problem: Problem, actions: Tensor) -> Point:
    """Evaluate `actions` from inside the loop, which may be running under `inference_mode`."""
    with torch.inference_mode(False), torch.no_grad():
        return problem.evaluate(actions.clone())
