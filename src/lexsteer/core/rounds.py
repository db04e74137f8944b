"""Later rounds: searching past the local minimum that the chosen candidate has ended in.

Each round descends from many jumps around a robot's best plan so far. The jumps are all edits of
the chosen proposal, and pass the order check against it, so the promises hold as in the first.
"""

from contextlib import suppress

import numpy as np

from lexsteer.core.arrays import Flags, Floats, Indices
from lexsteer.core.budget import Budget
from lexsteer.core.cascade import choose
from lexsteer.core.errors import CostError
from lexsteer.core.jumps import JUMPS, jump_shares, jumps_for
from lexsteer.core.kernels import lean_kernel, share_of
from lexsteer.core.loop import Descent, Refined, results_of
from lexsteer.core.order import Order, ceiling
from lexsteer.core.problem import Problem, Setup, Task
from lexsteer.core.rule import Rule
from lexsteer.core.steps import Kept, furthest_of

# A soft miss may well be unavoidable. It is given up once a round leaves more than this share.
_MOST_LEFT = 0.9
_OUT_OF_REACH = 0.9
_ROUNDING = 1e-3  # of a network in float32, from one size of batch to another
# However far the reach, the jumps grow by only so many steps in each round.
_STEPS_IN_A_JUMP = 15
_JOINTS_GROWTH = 0.5
# How much of a successful edit each plan keeps, in the round that draws it back.
_KEPT_SHARES = np.linspace(0.2, 0.95, JUMPS)


def search_further(
    setup: Setup,
    task: Task,
    rule: Rule,
    refined: Refined,
    leaders: Indices,
    *,
    rounds: int,
    iterations: int,
    budget: Budget | None,
    used: int,
) -> int:
    """Replace each robot's chosen row of `refined`, among `leaders`, by any better plan for it.

    Returns how many iterations have been `used` after that. A jump counts as one.
    """
    if budget is not None and not budget.allows_another(used):
        return used
    try:
        search = _Search(setup, task, rule, refined, leaders, iterations)
    except CostError:  # It has scored these very proposals, so it needs their number as it was.
        return used
    for number in range(1, rounds):
        if not search.is_on.any() or (budget is not None and not budget.allows_another(used)):
            break
        used = search.run_round(number, budget, used)
    search.restore_idle_channels()
    return used


def rehearse_rounds(
    setup: Setup, task: Task, rule: Rule, refined: Refined, leaders: Indices
) -> None:
    """Run every kernel of a later round once."""
    # To `torch.compile`, one robot and several are different shapes.
    for some in (leaders, leaders[:1])[: 1 + (len(leaders) > 1)]:
        with suppress(CostError):
            _Search(setup, task, rule, refined, some, 1).run_round(1, None, 0)


class _Search:
    """The later rounds of B robots.

    Attributes:
        is_on: `(B,)`: which of them take part in the next round.
    """

    def __init__(
        self,
        setup: Setup,
        task: Task,
        rule: Rule,
        refined: Refined,
        leaders: Indices,
        iterations: int,
    ) -> None:
        self._rule, self._refined, self._leaders = rule, refined, leaders
        self._iterations, self._order = iterations, setup.order
        self._per_robot = len(task.candidates) // (task.context.robots or 1)
        own = task.of_robots(leaders // self._per_robot, task.candidates[leaders].repeat(JUMPS, 0))
        self._problem = Problem(setup, own._replace(is_new=False), steers=True)
        self._reach = self._problem.stepper.fence_in(iterations)
        self._first_edits = refined.edits[leaders]
        # A soft miss that is merely too far to mend is no local minimum.
        change = refined.paths[leaders] - refined.paths_before[leaders]
        moved = furthest_of(change, self._problem.stepper.dimensions)
        self.is_on = self._misses_hard() | (moved < _OUT_OF_REACH * self._reach[::JUMPS])
        if setup.uses_torch:
            self.is_on &= self._scores_copies_alike()

    def run_round(self, number: int, budget: Budget | None, used: int) -> int:
        """Jump, descend and keep what is better. Returns the iterations that are `used` then."""
        problem, order, before = self._problem, self._order, self._refined.costs[self._leaders]
        # A jump that has mended the plan also moved what needed no mending, so it is drawn back.
        is_mended = np.asarray(~order.misses(before).any(axis=1))
        live = np.flatnonzero(self.is_on.repeat(JUMPS))
        self._set_out(live, np.where(is_mended[:, None], _KEPT_SHARES, 1.0).ravel())
        frozen = problem.layout.frozen_rows / problem.layout.rows
        name, steps = problem.decoding.jumps_in, problem.stepper.max_steps
        bent = problem.start.path if name == "path" else problem.decoding.outputs[name].values
        jumps = jumps_for(bent, frozen, number, pins_end=problem.subspace.pins_end)
        size = np.minimum(self._reach, _STEPS_IN_A_JUMP * number * steps)
        # Joints can move far and leave the tip within reach. Gentle ways are tried first.
        size = size if name == "path" else size * _JOINTS_GROWTH * number
        lengths = (~is_mended[:, None] * jump_shares(number)).ravel() * size
        problem.aim(live, jumps, lengths)

        descent = Descent(problem, self._rule, live)
        descent.try_offsets(is_step=False)
        used = descent.run(self._iterations - 1, budget, used + 1)
        self._keep_better(descent, is_mended)
        self.is_on &= ~is_mended & (self._has_fallen_from(before) | self._misses_hard())
        return used

    def restore_idle_channels(self) -> None:
        """Take the jumps out of each channel that the mending does not need, such as a gripper.

        A path may have coordinates that matter to no missed cost. Only trying tells which.
        """
        problem, refined, leaders = self._problem, self._refined, self._leaders
        robots = np.flatnonzero((refined.edits[leaders] != self._first_edits).any(axis=(1, 2)))
        if not len(robots):
            return
        live, start = robots * JUMPS, problem.start
        first = problem.decoding.read_part(self._first_edits[robots])
        first = np.where(first, start.actions[live] + first, start.actions[live])
        problem.point.actions[live] = problem.decoding.read_part(
            refined.candidates[leaders[robots]]
        )
        problem.stepper.decode(live)
        problem.score(live)
        best, point = Kept(*problem.point[:3]).copy(), problem.point
        still, has_changed = np.zeros(best.actions.shape), False
        for channel in range(first.shape[2]):
            point.actions[live] = best.actions[live]
            point.actions[live, :, channel] = first[:, :, channel]
            too_far = problem.stepper.move(live, still, False, start, is_step=False)
            problem.score(live)
            if too_far is not None:
                point.costs[too_far] = np.nan
            taken = live[_is_no_worse(self._order, best.costs[live], point.costs[live])]
            for kept, trial in zip(best, point, strict=False) if len(taken) else ():
                kept[taken], has_changed = trial[taken], True
        if has_changed:
            found = results_of(problem, best, refined.multipliers[leaders].repeat(JUMPS, axis=0))
            for old_field, new_field in zip(refined, found, strict=True):
                old_field[leaders[robots]] = new_field[live]

    def _scores_copies_alike(self) -> Flags:
        """A user's cost that goes by a candidate's place in the batch would misjudge the jumps."""
        first = self._refined.costs_before[self._leaders, None]
        copies = self._problem.start.costs.reshape(len(first), JUMPS, -1)
        scale = np.maximum(np.abs(first), np.abs(self._refined.costs[self._leaders, None]))
        slack = _ROUNDING * np.nan_to_num(scale) + _ROUNDING * self._order.tolerances
        return np.asarray(np.isclose(copies, first, rtol=0, atol=slack).all(axis=(1, 2)))

    def _has_fallen_from(self, before: Floats) -> Flags:
        """Which robots' plans have mended much of a level that the costs `before` missed."""
        order, after = self._order, self._refined.costs[self._leaders]
        targets = np.where(order.missed_above < np.inf, order.targets, 0.0)
        has_fallen = (after - targets <= _MOST_LEFT * (before - targets)) | ~order.misses(after)
        return np.asarray((order.misses(before) & has_fallen).any(axis=1))

    def _misses_hard(self) -> Flags:
        misses = self._order.misses(self._refined.costs[self._leaders])
        return np.asarray((misses & self._order.hard).any(axis=1))

    def _set_out(self, live: Indices, shares: Floats) -> None:
        """Give each plan that share of its robot's best edit."""
        problem = self._problem
        edits = problem.decoding.read_part(self._refined.edits[self._leaders]).repeat(JUMPS, axis=0)
        start = problem.start.actions
        problem.point.actions[:] = np.where(edits, start + shares[:, None, None] * edits, start)
        problem.stepper.decode(live)

    def _keep_better(self, descent: Descent, is_mended: Flags) -> None:
        """Let the cascade choose among each robot's candidates and the plans that gain on them."""
        refined, leaders, order, count = self._refined, self._leaders, self._order, self._per_robot
        best = descent.best
        gains = np.empty(len(best.costs), np.bool_)
        _find_gains(refined.costs[leaders], is_mended, best.costs, *order, gains)
        gains &= self.is_on.repeat(JUMPS)
        if not gains.any():
            return
        found = results_of(self._problem, best, descent.multipliers)
        rows = (leaders - leaders % count)[:, None] + np.arange(count)

        def together(old: Floats, new: Floats) -> Floats:
            both = np.concatenate([old[rows], new.reshape(len(rows), JUMPS, *new.shape[1:])], 1)
            return both.reshape(-1, *new.shape[1:])

        costs = together(refined.costs, np.where(gains[:, None], found.costs, np.nan))
        before = together(refined.costs_before, found.costs_before)
        moved = together(refined.moved, found.moved)
        anchor = before if self._rule.checks_order else None
        winners = choose(order, costs, anchor, moved, None, len(rows)).chosen - count
        robots = np.flatnonzero(winners >= 0)
        for old, new in zip(refined, found, strict=True):
            old[leaders[robots]] = new[robots * JUMPS + winners[robots]]


def _is_no_worse(order: Order, old: Floats, new: Floats) -> Flags:
    """Which of the costs `new` `(B, L)` give up nothing that the search has gained for `old`."""
    most = np.maximum(old, order.targets)
    # The last levels were never searched for, and what was mended excuses them. They may rise,
    # but not begin to miss.
    rest = slice(1 + np.flatnonzero(order.missed_above < np.inf)[-1], None)
    limits = (order.targets + order.tolerances)[rest]
    most[:, rest] = np.where(old[:, rest] <= limits, limits, np.inf)
    return np.asarray((new <= most).all(axis=1))


@lean_kernel
def _find_gains(
    leaders: Floats,
    is_mended: Flags,
    costs: Floats,
    targets: Floats,
    tolerances: Floats,
    hard: Flags,
    guided: Indices,
    missed_above: Floats,
    gains: Flags,
) -> None:
    """Which plans, whose `costs` are `(M, L)`, may replace their robot's among `leaders` `(B, L)`.

    Such a plan mends a missed level, or lowers it by more than its tolerance, and harms none above.
    If the leader `is_mended`, it is enough to harm none at all. The rest is an `Order`.
    """
    for m in range(len(costs)):
        robot = share_of(m, len(costs), len(leaders))
        has_gained, is_urgent, harms = False, False, False
        for level in range(len(targets)):
            before, after = leaders[robot, level], costs[m, level]
            target, tolerance = targets[level], tolerances[level]
            if not has_gained:
                harms |= not after <= ceiling(before, target, tolerance)
                has_fallen = after <= missed_above[level] or after < before - tolerance
                has_gained, is_urgent = before > missed_above[level] and has_fallen, hard[level]
            elif hard[level] and not is_urgent:
                # A plan that may be executed is not given up for a soft gain.
                harms |= before <= target + tolerance < after
        gains[m] = (has_gained or is_mended[robot]) and not harms
