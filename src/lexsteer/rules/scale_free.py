"""The default rule: steps measured in the workspace, so that the costs' units do not matter.

All that is here is a heuristic for finding good trials. Which of them may be returned is for the
order check in `core/order.py` to say.
"""

import numpy as np

from lexsteer.core.arrays import Floats, Indices
from lexsteer.core.kernels import lean_kernel
from lexsteer.core.order import UNUSABLE, is_satisfied
from lexsteer.core.rule import Rule, Search
from lexsteer.core.solver import normalise, ordered_step, work_shape
from lexsteer.core.steps import furthest

# A level aims past its target, by this factor on the distance and this share of its stride.
# Aiming right at it would approach a curved cost for ever, and leave the verdict to rounding.
_OVERSHOOT = 1.3
_MARGIN = 0.05
# Once there, it lets the levels below use its slack up to this share of its stride.
_KEPT_MARGIN = 0.01
# Lower levels wait for one that misses, or they would keep undoing its repair: all of them while
# it is within this many strides of its target, and those that oppose it until it is stuck.
_NEARLY_MENDED = 2.0
_OPPOSED_COSINE = -1e-3
_STUCK_STRIDE = 0.2
# A level's stride grows back after it fell, and shrinks after it failed.
_GROWTH = 1.5
_SHRINKAGE = 0.5
# A hinge has no gradient until it misses, so the levels below can only feel their way along it.
_BLIND_SHRINKAGE = 0.85
# A gradient has turned round below this cosine. At a right angle, rounding must not decide.
_TURNED_COSINE = -1e-5


class ScaleFree(Rule):
    """The default rule. It has no settings, and the units of the costs do not matter to it.

    Each level asks to move towards its target by at most its own stride, a share of `max_step`,
    and gets what the levels above allow. The search may pass through trials that break the order,
    which lets a path slide along an obstacle instead of stalling at it.
    """

    def __repr__(self) -> str:
        return "ScaleFree()"

    def begin(self, search: Search) -> None:
        search.memory = _Strides(search)

    def weights(self, search: Search) -> Floats:
        strides: _Strides = search.memory
        _propose(search.live, *strides.proposing)
        return strides.weights

    def learn(self, search: Search) -> None:
        _adapt(search.live, *search.memory.adapting)


class _Strides:
    """What the rule carries between iterations, and its kernels' arguments.

    Attributes:
        shares: `(M, L)`: each level's stride, as a share of `max_step`.
        last_guides: `(M, L)`, of the point that the last step set out from.
    """

    def __init__(self, search: Search) -> None:
        point, order = search.point, search.order
        self.shares, self.last_guides = np.ones(point.costs.shape), point.guides.copy()
        self.weights = np.zeros(point.turn.shape)
        moves = point.moves.reshape(*point.turn.shape, -1)
        levels = len(order.guided)
        room = np.empty((levels + 3, levels)), np.empty(work_shape(levels))
        both = (
            point.guides,
            order.targets,
            order.tolerances,
            order.guided,
            self.shares,
            self.last_guides,
        )
        self.proposing = (
            *both,
            point.costs,
            point.gram,
            moves,
            search.dimensions,
            search.longest,
            self.weights,
            *room,
        )
        self.adapting = (*both, point.turn, search.verdicts)


@lean_kernel
def _propose(
    live: Indices,
    guides: Floats,
    targets: Floats,
    tolerances: Floats,
    guided: Indices,
    strides: Floats,
    last_guides: Floats,
    costs: Floats,
    gram: Floats,
    moves: Floats,
    dimensions: int,
    longest: Floats,
    weights: Floats,
    scratch: Floats,
    work: Floats,
) -> None:
    count = len(guided)
    cosines, inverses, demands, room = scratch[:count], scratch[-3], scratch[-2], scratch[-1]
    for m in live:
        for level in range(len(targets)):
            last_guides[m, level] = guides[m, level]
        normalise(gram[m], cosines, inverses)
        all_wait = False
        for row in range(count):
            level = guided[row]
            # Both are lengths along the unit gradient, so the cost's units cancel.
            stride = distance = 0.0
            if inverses[row] > 0:
                reach = furthest(moves[m, row], dimensions) * inverses[row]
                stride = strides[m, level] * longest[m] / reach if reach > 0 else 0.0
                distance = (guides[m, level] - targets[level]) * inverses[row]
            waits = all_wait
            for higher in range(row):
                above = guided[higher]
                misses = not is_satisfied(costs[m, above], targets[above], tolerances[above])
                is_opposed = cosines[row, higher] < _OPPOSED_COSINE
                waits |= misses and is_opposed and strides[m, above] > _STUCK_STRIDE
            if not is_satisfied(costs[m, level], targets[level], tolerances[level]):
                all_wait |= distance < _NEARLY_MENDED * stride
            aim = distance + _KEPT_MARGIN * stride
            if distance > 0:
                aim = _OVERSHOOT * distance + _MARGIN * stride
            room[row] = 0.0 if waits else stride
            demand = min(aim, room[row])
            demands[row] = demand if np.isfinite(demand) else 0.0
        ordered_step(cosines, demands, room, work, weights[m])
        for row in range(count):
            weights[m, row] *= inverses[row]


@lean_kernel
def _adapt(
    live: Indices,
    guides: Floats,
    targets: Floats,
    tolerances: Floats,
    guided: Indices,
    strides: Floats,
    last_guides: Floats,
    turn: Floats,
    verdicts: Indices,
) -> None:
    """Shrink the stride of a level that overshot, and let that of one that fell grow back."""
    for m in live:
        # A level that rises while a higher one is being mended has only given way.
        row, gave_way, was_blind = 0, False, False
        for level in range(len(targets)):
            target = targets[level]
            before, after = max(last_guides[m, level], target), max(guides[m, level], target)
            has_turned = had_no_gradient = False
            if row < len(guided) and guided[row] == level:
                has_turned = turn[m, row] < _TURNED_COSINE and after > target
                had_no_gradient, row = turn[m, row] == 0, row + 1
            overshot = before > target and (has_turned or not after < before) and not gave_way
            if overshot or verdicts[m] == UNUSABLE:
                strides[m, level] *= _SHRINKAGE
            elif was_blind:
                strides[m, level] *= _BLIND_SHRINKAGE
            elif after < before:
                strides[m, level] = min(_GROWTH * strides[m, level], 1.0)
            was_blind |= had_no_gradient and before == target < after
            gave_way |= after < before and not is_satisfied(before, target, tolerances[level])
