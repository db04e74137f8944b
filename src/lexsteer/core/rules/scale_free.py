"""The default rule: steps measured in the workspace, and an order checked on the true costs."""

import torch
from torch import Tensor

from lexsteer.core import ops
from lexsteer.core.host import on_host
from lexsteer.core.ops import any_above, finite_or_zero, minimum, where
from lexsteer.core.order import Order
from lexsteer.core.problem import Point, Problem
from lexsteer.core.rules.rule import Rule, Search
from lexsteer.core.solver import ordered_step, unit_gram
from lexsteer.core.trust_region import waypoint_gains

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
_RIGHT_ANGLE = 1e-5
# The search returns to its best point after this many steps that deepen a break of the order.
_MAX_STRIKES = 3
# A step over a hinge was too long if less than this share of its gain outlasts the repair.
_WORTHWHILE = 0.3


class ScaleFree(Rule):
    """The default rule. It has no settings, and the units of the costs do not matter to it.

    Each level asks to move towards its target by at most its own stride, a share of `max_step`,
    and gets what the levels above allow. Every trial is scored on the true costs, and only one
    that respects the order can be returned. The search itself may pass through others, which lets
    a path slide along an obstacle instead of stalling at it.
    """

    checks_order = True

    def __repr__(self) -> str:
        return "ScaleFree()"

    def begin(self, problem: Problem, start: Point) -> Search:
        order = problem.order
        needs_edit = ~order.only_guided(order.meets(start.costs)).all(1, keepdim=True)
        strides = needs_edit.to(start.costs.dtype).expand_as(start.costs)
        return Search(start, start, (strides, start.costs, torch.zeros_like(start.costs[:, 0])))

    def weights(self, problem: Problem, search: Search) -> Tensor:
        gains = waypoint_gains(problem, search.current)
        return _weights(problem.order, search.current, search.memory[0], problem.max_step, gains)

    def observe(
        self, problem: Problem, search: Search, start: Point, trial: Point, admissible: Tensor
    ) -> Search:
        return _judged(problem.order, search, start.costs, trial, admissible)


@on_host
def _weights(
    order: Order, point: Point, strides: Tensor, max_step: Tensor, gains: Tensor
) -> Tensor:
    cosines, lengths, inverses = unit_gram(point.gradients.reshape(*gains.shape, -1))
    strides = order.only_guided(strides)
    # Both are lengths in parameter space, so the cost's units cancel.
    room = finite_or_zero(strides * max_step * lengths / gains)
    distance = order.only_guided(point.guides - order.targets) * inverses

    misses = ~order.only_guided(order.satisfied(point.costs))
    opposes = (cosines < _OPPOSED_COSINE) & (misses & (strides > _STUCK_STRIDE))[:, None]
    waits = any_above(misses & (distance < _NEARLY_MENDED * room))
    waits = waits | (opposes & ops.outranks(opposes)).any(-1)
    aim = where(
        distance > 0, _OVERSHOOT * distance + _MARGIN * room, distance + _KEPT_MARGIN * room
    )
    room = room * ~waits
    return ordered_step(cosines, finite_or_zero(minimum(aim, room)), room) * inverses


@on_host
def _judged(
    order: Order, search: Search, start_costs: Tensor, trial: Point, admissible: Tensor
) -> Search:
    strides, lowest, strikes = search.memory
    # The check against the start is the promise. The one against the lowest costs since
    # keeps what was gained: small rises cannot add up.
    harmed, excused = order.judge(lowest, trial.costs)
    harmed = harmed | order.judge(start_costs, trial.costs)[0]
    breaks_order = harmed.any(1)
    kept = order.floored(search.best.costs)
    hoped, won = kept - order.floored(search.current.costs), kept - order.floored(trial.costs)
    accepted = admissible & (won > 0).any(1) & ~breaks_order & (strides > 0).any(1)
    best = trial.where(accepted, search.best)
    lowest_now = where(excused, trial.costs, minimum(lowest, trial.costs))
    lowest = where(accepted[:, None], lowest_now, lowest)

    before, after = order.floored(search.current.guides), order.floored(trial.guides)
    fell, pushed = after < before, before > order.targets
    recovers = (fell & ~any_above(harmed)).any(1)
    came_back_empty = (
        (strikes > 0) & ~breaks_order & ((won < _WORTHWHILE * hoped) & (hoped > 0)).any(1)
    )
    strikes = where(breaks_order, strikes + ~recovers, 0.0)

    # A stride shrinks if it overshot: the cost did not fall, or its gradient turned round.
    products = ops.double(search.current.gradients) * trial.gradients
    # At a right angle, as round the corner of a cell, rounding must not decide.
    agreement = (products + _RIGHT_ANGLE * abs(products)).sum((2, 3))
    turned = (order.all_levels(agreement) < 0) & (after > order.targets)
    gave_way = any_above(fell & ~order.satisfied(before))
    overshot = pushed & (turned | ~fell) & ~gave_way
    # It also shrinks if it harms a higher level. One step over a hinge is only how the hinge
    # is found, and a level that strides furthest may have harmed itself.
    strides_furthest = pushed & (strides >= ops.amax(strides, 1)[:, None])
    blames = harmed & (after > before) & (strikes > 1)[:, None] & ~strides_furthest
    blames = blames | (came_back_empty[:, None] & order.meets(trial.costs))
    shrinks = overshot | (any_above(blames) & pushed) | ~admissible[:, None]
    grown = where(fell, ops.at_most(_GROWTH * strides, 1), strides)
    strides = where(shrinks, _SHRINKAGE * strides, grown)

    retreats = ~admissible | (strikes >= _MAX_STRIKES)
    return Search(best.where(retreats, trial), best, (strides, lowest, strikes * ~retreats))
