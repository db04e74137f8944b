"""Giving up the candidates that cannot win: those that will not mend a hard miss in time."""

import numpy as np

from lexsteer.core.arrays import Flags, Floats, Indices
from lexsteer.core.kernels import inline, lean_kernel
from lexsteer.core.order import Order, is_satisfied

_FIRST_STEPS = 2  # say too little about a candidate's pace
_MEMORY = 0.5  # An earlier step's gain counts this much less with every step.


class Race:
    """Watches the `guides` of the trials and the `best` costs, both `(M, L)`, of so many robots."""

    def __init__(self, order: Order, guides: Floats, best: Floats, robots: int) -> None:
        self._steps, paces = 0, (guides.copy(), np.zeros(guides.shape))
        limits = (order.targets, order.tolerances, order.hard)
        self._arguments = (guides, best, *paces, *limits, np.empty(robots, np.bool_))

    def remaining(self, live: Indices, steps_left: int) -> Indices:
        """Those of `live` that go on after a step."""
        self._steps += 1
        steps = steps_left if self._steps >= _FIRST_STEPS else np.inf
        return live[: _keep_hopeful(live, float(steps), *self._arguments)]


@lean_kernel
def _keep_hopeful(
    live: Indices,
    steps_left: float,
    guides: Floats,
    best: Floats,
    lowest: Floats,
    paces: Floats,
    targets: Floats,
    tolerances: Floats,
    hard: Flags,
    has_fit: Flags,
) -> int:
    """How many remain at the front of `live`. While a robot has no fit candidate, all of its do."""
    levels, each = len(hard), len(best) // len(has_fit)
    while levels and not hard[levels - 1]:
        levels -= 1
    for robot in range(len(has_fit)):
        has_fit[robot] = False
        for m in range(robot * each, (robot + 1) * each):
            has_fit[robot] |= _first_miss(best[m, :levels], targets, tolerances) == levels
    count = 0
    for m in live:
        for level in range(levels):
            gain = lowest[m, level] - guides[m, level]
            paces[m, level] = max(_MEMORY * paces[m, level], gain if gain > 0 else 0.0)
            lowest[m, level] -= gain if gain > 0 else 0.0
        level = _first_miss(best[m, :levels], targets, tolerances)
        if has_fit[m // each] and level < levels and hard[level]:  # noqa: SIM102
            if guides[m, level] - targets[level] - tolerances[level] > paces[m, level] * steps_left:
                continue
        live[count] = m
        count += 1
    return count


@inline
def _first_miss(costs: Floats, targets: Floats, tolerances: Floats) -> int:
    """The highest level that misses, or that has no target and so could always do better."""
    for level in range(len(costs)):
        if targets[level] == -np.inf or not is_satisfied(
            costs[level], targets[level], tolerances[level]
        ):
            return level
    return len(costs)
