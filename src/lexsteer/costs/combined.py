"""Several costs on one level."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lexsteer.core.arrays import Array, Floats, Indices
from lexsteer.core.cost import BaseCost, Blame, Level, Ranked, Scorer, guide_of_worst
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import lean_kernel
from lexsteer.core.steps import flat
from lexsteer.costs.functions import Function


class _Combined(BaseCost):
    """Each member reads the output that it is meant for, unless the objective's `on` names one."""

    reads = ""
    has_guide = True

    def __init__(self, *costs: Callable[..., Any]) -> None:
        if not costs or not all(callable(cost) and not isinstance(cost, type) for cost in costs):
            name = type(self).__name__
            raise InputError(
                f"{name} takes one cost or more, each a function or an instance, as in "
                f"{name}(a, b), but got {costs!r:.80}."
            )
        self.members = tuple(c if isinstance(c, BaseCost) else Function(c) for c in costs)
        self._floors = np.array([-np.inf if c.target is None else c.target for c in self.members])
        self.target = self._own_target()
        super().__init__()

    def scorer(self, level: Level) -> Scorer:
        combine, aims, limits = self._plan(level)
        results = np.empty((2, len(level.costs), len(self.members)))
        scorers, adding = [], []
        for number, (cost, own) in enumerate(zip(self.members, level.members, strict=True)):
            own.costs, own.guides, own.number, own.target = *results, number, float(aims[number])
            own.hard_limit = float(limits[number]) if np.isfinite(limits[number]) else None
            scorers.append(cost.scorer(own))
            adding += [
                (number, flat(gradients), flat(level.by_output[name]))
                for name, gradients in own.by_output.items()
            ]
        insides = [own.starts_inside for own in level.members if own.starts_inside is not None]
        level.starts_inside = np.zeros(len(level.costs)) if insides else None
        weights, totals = np.empty(results.shape[1:]), (level.number, level.costs, level.guides)

        def score(live: Indices) -> None:
            for scorer in scorers:
                scorer(live)
            combine(live, *results, self._floors, level.target, weights, *totals)
            for gradients in level.by_output.values():
                gradients[live] = 0.0
            for number, own, total in adding:
                _add_weighted(live, weights, number, own, total)
            if insides:
                np.max(insides, axis=0, out=level.starts_inside)

        return score

    def blame(self, level: Level, m: int) -> Blame:
        excesses = [own.costs[m, own.number] - _or_zero(own.target) for own in level.members]
        worst = int(np.argmax(excesses))
        blame = self.members[worst].blame(level.members[worst], m)
        member = f"{type(self).__name__}'s cost {worst}"
        return blame._replace(member=f"{member}, {blame.member}" if blame.member else member)

    def check_rank(self, below: Sequence[Ranked]) -> str | None:
        return next(filter(None, (cost.check_rank(below) for cost in self.members)), None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.members))})"

    @abstractmethod
    def _own_target(self) -> float | None: ...

    @abstractmethod
    def _plan(self, level: Level) -> tuple[Callable[..., None], Floats, Floats]:
        """The kernel that combines the members, their targets, and their hard limits if finite."""


class Worst(_Combined):
    """The greatest of some costs, so it meets a target only if all of them do.

    Its own target is the lowest of theirs, if each has one.
    """

    def __call__(self, path: Array, /, lead_in: Array | None = None, **context: Any) -> Tensor:
        return torch.stack([cost(path, lead_in, **context) for cost in self.members]).amax(0)

    def _own_target(self) -> float | None:
        return float(self._floors.min()) if self._floors.min() > -np.inf else None

    def _plan(self, level: Level) -> tuple[Callable[..., None], Floats, Floats]:
        # A guide needs a target to lead to.
        aims = np.full_like(self._floors, level.target) if level.target > -np.inf else self._floors
        limit = np.inf if level.hard_limit is None else level.hard_limit
        return _take_worst, aims, np.full_like(aims, limit)


class Sum(_Combined):
    """The sum of some costs. Its target is the sum of theirs, if each has one.

    A cost that is below its own target counts as being at it. Otherwise a wide berth round one
    obstacle would make up for hitting another.
    """

    def __call__(self, path: Array, /, lead_in: Array | None = None, **context: Any) -> Tensor:
        floors = zip(self.members, self._floors.tolist(), strict=True)
        terms = [cost(path, lead_in, **context).clamp_min(floor) for cost, floor in floors]
        return torch.stack(terms).sum(0)

    def _own_target(self) -> float | None:
        return float(self._floors.sum()) if self._floors.min() > -np.inf else None

    def _plan(self, level: Level) -> tuple[Callable[..., None], Floats, Floats]:
        # One member may use up all that the others leave.
        floors = np.where(self._floors > -np.inf, self._floors, 0.0)
        spare = np.inf if level.hard_limit is None else level.hard_limit - floors.sum()
        return _take_sum, self._floors, floors + spare


def _or_zero(target: float) -> float:
    return target if target > -np.inf else 0.0


@lean_kernel
def _take_worst(
    live: Indices,
    costs: Floats,
    guides: Floats,
    floors: Floats,
    target: float,
    weights: Floats,
    number: int,
    level_costs: Floats,
    level_guides: Floats,
) -> None:
    """From the members' `costs` and `guides` `(M, K)`: the level's, and each one's weight."""
    for m in live:
        worst = -np.inf
        for member in range(len(floors)):
            cost = costs[m, member]
            worst = cost if cost > worst or np.isnan(cost) else worst
            weights[m, member] = guides[m, member] if target > -np.inf else cost
        level_costs[m, number] = worst
        level_guides[m, number] = guide_of_worst(weights[m], target if target > -np.inf else np.inf)


@lean_kernel
def _take_sum(
    live: Indices,
    costs: Floats,
    guides: Floats,
    floors: Floats,
    target: float,
    weights: Floats,
    number: int,
    level_costs: Floats,
    level_guides: Floats,
) -> None:
    """As `_take_worst`."""
    for m in live:
        total, guide, nearest, least_slack = 0.0, 0.0, 0, np.inf
        for member in range(len(floors)):
            is_met = costs[m, member] <= floors[member]
            weights[m, member] = 0.0 if is_met else 1.0
            total += floors[member] if is_met else costs[m, member]
            guide += floors[member] if is_met else guides[m, member]
            slack = floors[member] - guides[m, member] if is_met else -np.inf
            if slack < least_slack:
                nearest, least_slack = member, slack
        if 0 <= least_slack < np.inf and total <= target:
            # All are met. The one with the least slack says how far lower levels may go.
            weights[m, nearest], guide = 1.0, guide - least_slack
        level_costs[m, number] = total
        level_guides[m, number] = guide if (guide > target) == (total > target) else total


@lean_kernel
def _add_weighted(
    live: Indices, weights: Floats, member: int, gradients: Floats, totals: Floats
) -> None:
    for m in live:
        weight = weights[m, member]
        for index in range(totals.shape[1] if weight != 0 else 0):
            totals[m, index] += weight * gradients[m, index]
