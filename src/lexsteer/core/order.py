"""The order check: which trials may become a candidate's result. It makes the first promise."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import Flags, Floats, Indices
from lexsteer.core.kernels import inline, inner, kernel
from lexsteer.core.objective import Objective

# What the check says of a trial. The last two make it the candidate's result.
UNUSABLE, BREAKS_ORDER, NO_GAIN, ACCEPTED, FINISHED = range(5)


class Order(NamedTuple):
    """The objectives as arrays `(L,)`, highest priority first."""

    targets: Floats  # minus infinity where there is none
    tolerances: Floats
    hard: Flags
    guided: Indices  # (G,): the levels that steer
    missed_above: Floats  # infinite for a level that does not steer, or has no target

    @classmethod
    def of(cls, objectives: Sequence[Objective]) -> "Order":
        return cls(
            np.array([-np.inf if item.target is None else item.target for item in objectives]),
            np.array([item.tolerance for item in objectives]),
            np.array([bool(item.hard) for item in objectives]),
            np.flatnonzero([item.guide for item in objectives]),
            np.array(
                [
                    item.target + item.tolerance
                    if item.guide and item.target is not None
                    else np.inf
                    for item in objectives
                ]
            ),
        )

    def misses(self, costs: Floats) -> Flags:
        """Which of `costs` `(..., L)` miss a guided level."""
        return costs > self.missed_above


@inline
def is_satisfied(cost: float, target: float, tolerance: float) -> bool:
    """Whether a cost is within its tolerance of its target. Without one, any number is."""
    return cost <= (np.inf if target == -np.inf else target + tolerance)


@kernel
def worth_refining(
    costs: Floats, targets: Floats, tolerances: Floats, guided: Indices, checks_order: bool
) -> Indices:
    """The candidates whose costs are numbers and, if the order is checked, that need an edit."""
    live, count = np.empty(len(costs), np.int64), 0
    for m in range(len(costs)):
        needs_edit = not checks_order
        for level in guided:
            needs_edit |= costs[m, level] > targets[level] + tolerances[level]
        if needs_edit and not has_nan(costs, m):
            live[count] = m
            count += 1
    return live[:count]


@inner
def judge(
    live: Indices,
    costs: Floats,
    start: Floats,
    lowest: Floats,
    best: Floats,
    targets: Floats,
    tolerances: Floats,
    guided: Indices,
    checks_order: bool,
    verdicts: Indices,
) -> None:
    """Give each trial, whose `costs` are `(M, L)`, its verdict.

    The check against the `start` is the promise. The one against the `lowest` costs since keeps
    what was gained, so that small rises cannot add up. `best` are the present result's costs.
    """
    levels = costs.shape[1]
    for m in live:
        verdicts[m] = UNUSABLE if has_nan(costs, m) else ACCEPTED
        if verdicts[m] == UNUSABLE or not checks_order:
            continue
        mended_since_start = _first_mended(start, costs, m, targets, tolerances)
        mended = _first_mended(lowest, costs, m, targets, tolerances)
        gains = breaks = False
        for level in range(levels):
            cost, target, tolerance = costs[m, level], targets[level], tolerances[level]
            # A level is excused if a higher one was really mended.
            breaks |= (
                level <= mended_since_start and cost > ceiling(start[m, level], target, tolerance)
            ) or (level <= mended and cost > ceiling(lowest[m, level], target, tolerance))
            gains |= max(cost, target) < max(best[m, level], target)
        if breaks or not gains:
            verdicts[m] = BREAKS_ORDER if breaks else NO_GAIN
            continue
        for level in range(levels):
            if level > mended or costs[m, level] < lowest[m, level]:
                lowest[m, level] = costs[m, level]
        verdicts[m] = FINISHED
        for level in guided:
            if costs[m, level] > targets[level]:
                verdicts[m] = ACCEPTED


@inline
def has_nan(costs: Floats, m: int) -> bool:
    """Whether any of candidate m's costs is NaN."""
    found = False
    for level in range(costs.shape[1]):
        found |= np.isnan(costs[m, level])
    return found


@inline
def _first_mended(
    before: Floats, after: Floats, m: int, targets: Floats, tolerances: Floats
) -> int:
    """The highest level that missed and fell; without a target, by more than its tolerance."""
    for level in range(len(targets)):
        real_fall = tolerances[level] if targets[level] == -np.inf else 0.0
        missed = before[m, level] > targets[level] + tolerances[level]
        if missed and after[m, level] < before[m, level] - real_fall:
            return level
    return len(targets)


@inline
def ceiling(before: float, target: float, tolerance: float) -> float:
    """A cost may neither rise by more than its tolerance, nor begin to miss."""
    return (before if before > target + tolerance else target) + tolerance
