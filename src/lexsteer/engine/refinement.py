"""The refinement loop, the same for every rule, eager or compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from lexsteer.engine.arrays import can_branch_on, finite_or_zero, where_rows
from lexsteer.engine.problem import Point, Problem
from lexsteer.engine.rules.rule import Rule, Search
from lexsteer.engine.trust_region import is_admissible, spline_fit, step_from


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
    moving: Tensor  # (): whether that step asked anything of any candidate


def refine(problem: Problem, rule: Rule, candidates: Tensor, iterations: Tensor | None) -> Refined:
    """Refine `candidates` `(M, T, A)` for `iterations` `()`; None only scores them."""
    finite = candidates.isfinite().flatten(1).all(1)
    # Costs never see a NaN, which could make one of them raise for all candidates.
    actions = problem.limited(finite_or_zero(candidates).to(problem.max_step.dtype))
    if iterations is None:
        path, costs = problem.score(actions)
        results = (path, path, costs, costs, torch.zeros_like(costs))
    else:
        start = problem.evaluate(actions)

        def try_out(search: Search, actions: Tensor) -> Search:
            trial = _with_autograd(problem, actions)
            return rule.observe(problem, search, start, trial, is_admissible(problem, trial, start))

        def iterate(progress: _Progress) -> _Progress:
            search = progress.search
            weights = finite_or_zero(rule.weights(problem, search).to(actions.dtype))
            weights = weights * finite[:, None]
            moving = (weights != 0).any()
            if can_branch_on(moving) and not moving:
                return _Progress(search, weights, moving)
            trial = step_from(problem, search.current, start, weights)
            return _Progress(try_out(search, trial), weights, moving)

        search = rule.begin(problem, start)
        if problem.subspace.fit_error is not None:
            search = try_out(search, spline_fit(problem, start))
        no_weights = torch.zeros_like(start.gradients[:, :, 0, 0])
        end = _repeat(iterate, _Progress(search, no_weights, finite.any()), iterations)
        best, multipliers = end.search.best, problem.order.all_levels(end.weights)
        actions = best.actions
        results = (best.path, start.path, best.costs, start.costs, multipliers)
    return Refined(
        where_rows(finite, actions.to(candidates.dtype), candidates),
        *[where_rows(finite, result, torch.full_like(result, torch.nan)) for result in results],
    )


def _with_autograd(problem: Problem, actions: Tensor) -> Point:
    """Evaluate `actions` from inside the loop, which may be running under `inference_mode`."""
    if torch.compiler.is_compiling():
        return problem.evaluate(actions)
    with torch.inference_mode(False), torch.no_grad():
        return problem.evaluate(actions.clone())


def _repeat(
    iterate: Callable[[_Progress], _Progress], progress: _Progress, times: Tensor
) -> _Progress:
    """Apply `iterate` up to `times` times, stopping early once nothing moves."""
    if not torch.compiler.is_compiling():
        # The rules' many small operations run a quarter faster without autograd's bookkeeping.
        with torch.inference_mode():
            for _ in range(int(times)):
                progress = iterate(progress)
                if can_branch_on(progress.moving) and not progress.moving:
                    break
        return progress

    # One compiled loop instead of unrolled iterations: compile time does not grow with their
    # number, and a whole call is one call into C++. Its state may not share memory.
    def unshared(state: _Progress) -> _Progress:
        copied: _Progress = tree_map(
            lambda x: x.clone(memory_format=torch.contiguous_format), state
        )
        return copied

    end: _Progress = torch.while_loop(
        lambda left, state: (left > 0) & state.moving,
        lambda left, state: (left - 1, unshared(iterate(state))),
        (times.clone(), unshared(progress)),
    )[1]
    return end
