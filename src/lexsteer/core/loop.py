"""The refinement loop: step, decode, score, check. It is the same for every rule."""

from typing import Any, NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Indices
from lexsteer.core.budget import Budget
from lexsteer.core.decoder import waypoints_of
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import lean_kernel
from lexsteer.core.order import ACCEPTED, FINISHED, UNUSABLE, judge, worth_refining
from lexsteer.core.problem import Problem
from lexsteer.core.race import Race
from lexsteer.core.rule import Rule, Search
from lexsteer.core.steps import Kept, combine, flat


class Refined(NamedTuple):
    """A flat batch of M candidates after refinement. A non-finite one has NaN costs and paths."""

    candidates: Floats  # (M, T, A), already rounded to the input's dtype
    paths: Floats  # (M, T', ...)
    paths_before: Floats
    costs: Floats  # (M, L)
    costs_before: Floats
    multipliers: Floats  # (M, L): the weight of each gradient in the last step
    edits: Floats  # (M, T, A): what the refinement added
    clipped: Floats  # (M, A): the most that the limits took off each channel before that
    starts_inside: Floats  # (M, L): how far the robot is within each region now
    moved: Floats  # (M,): the greatest change of any coordinate of the path


def refine(
    problem: Problem, rule: Rule, iterations: int, budget: Budget | None = None
) -> tuple[Refined, int]:
    """Refine the problem's candidates. How many of the `iterations` were needed comes second."""
    if not iterations:
        return results_of(problem, problem.start.copy(), np.zeros(problem.point.costs.shape)), 0
    order = problem.setup.order
    live = worth_refining(
        problem.point.costs, order.targets, order.tolerances, order.guided, rule.checks_order
    )
    descent = Descent(problem, rule, live)
    if problem.subspace.to_fit is not None:
        descent.try_the_fit()
    used = descent.run(iterations, budget, 0, is_last=True)
    return results_of(problem, descent.best, descent.multipliers), used


def rehearse(problem: Problem, rule: Rule) -> None:
    """Run every kernel of an iteration once, whether or not any candidate needs an edit."""
    descent = Descent(problem, rule, problem.everyone.copy())
    descent.step()
    descent.search.live = problem.everyone[:1].copy()
    descent.try_offsets()
    descent.search.live = problem.everyone[:1].copy()
    descent.step()
    Race(problem.setup.order, problem.point.guides, descent.best.costs, 1).remaining(
        problem.everyone[:0], 0
    )


class Descent:
    """One run of a rule on the `live` candidates.

    Attributes:
        best: Each candidate's last trial that passed the order check, or else its start.
        multipliers: `(M, L)`, of the last step.
    """

    def __init__(self, problem: Problem, rule: Rule, live: Indices) -> None:
        self.problem, self.rule, start, stepper = problem, rule, problem.start, problem.stepper
        self.multipliers = np.zeros(start.costs.shape)
        order, point = problem.setup.order, problem.point
        limits = (order.targets, order.tolerances, order.guided, rule.checks_order)
        self._has_begun = False
        count = len(point.costs)
        self.best: Kept = start.copy()
        self.search = search = Search(
            order,
            live,
            point,
            stepper.longest,
            stepper.dimensions,
            problem.setup.has_guide,
            verdicts=np.zeros(count, np.int64),
        )

        # The kernels' arguments stay the same arrays throughout, so they are gathered once.
        by_level = (count, len(order.guided), -1)
        self._combining = (
            point.directions.reshape(by_level),
            point.moves.reshape(by_level),
            stepper.dimensions,
            stepper.longest,
            order.guided,
            flat(problem.offsets),
            self.multipliers,
            np.empty(point.moves[0, 0].size),
        )
        costs = (point.costs, start.costs, start.costs.copy(), self.best.costs)
        plans = (point.actions, point.path, self.best.actions, self.best.path)
        self._judging: tuple[Any, ...] = (*costs, *limits, search.verdicts, *map(flat, plans))

    def run(
        self, iterations: int, budget: Budget | None, used: int, *, is_last: bool = False
    ) -> int:
        """Take up to `iterations` steps, and count them on from `used`.

        `is_last` says that nobody will need the problem's gradients after that.
        """
        end, race = used + iterations, self._new_race()
        while used < end and len(self.search.live):
            if budget is not None and not budget.allows_another(used):
                break
            if is_last and used == end - 1:
                self.problem.drop_gradients()
            if not self.step():
                break
            used += 1
            if race is not None:
                self.search.live = race.remaining(self.search.live, end - used)
        return used

    def _new_race(self) -> Race | None:
        """Only a steerer that chooses may give candidates up, and only for a hard miss."""
        problem, order = self.problem, self.search.order
        if not (problem.task.is_final and self.rule.checks_order and order.hard.any()):
            return None
        return Race(order, problem.point.guides, self.best.costs, problem.task.context.count)

    def step(self) -> bool:
        """Try the step that the rule proposes. Returns whether any candidate moved."""
        search = self.search
        self.problem.find_directions(search.live)
        if self._has_begun:
            self.rule.learn(search)
        else:
            self.rule.begin(search)
            self._has_begun = True
        weights = np.ascontiguousarray(self.rule.weights(search), dtype=np.float64)
        if weights.shape != search.point.turn.shape:
            raise InputError(
                f"{self.rule!r} must give weights of shape {search.point.turn.shape}, one for "
                f"each candidate and guided objective, but gave {weights.shape}."
            )
        search.live = search.live[: combine(search.live, weights, *self._combining)]
        if not len(search.live):
            return False
        self.try_offsets()
        return True

    def try_the_fit(self) -> None:
        """Try the spline's fit in place of each proposal."""
        problem = self.problem
        assert problem.subspace.to_fit is not None
        np.matmul(problem.subspace.to_fit, problem.point.path, out=problem.offsets)
        self.try_offsets(is_step=False)

    def try_offsets(self, *, is_step: bool = True) -> None:
        """Move the live candidates, score and judge them, and keep the trials that are accepted."""
        problem, search, live = self.problem, self.search, self.search.live
        moving = (problem.offsets, problem.subspace.on_path, problem.start)
        out_of_bounds = problem.stepper.move(live, *moving, is_step=is_step)
        problem.score(live)
        if out_of_bounds is not None:
            search.point.costs[out_of_bounds] = np.nan
        remaining, has_unusable = _judge_and_keep(live, *self._judging)
        search.live = live = live[:remaining]
        if has_unusable:
            # There is no going on from such a trial, so the search returns to its best point.
            lost = live[search.verdicts[live] == UNUSABLE]
            search.point.actions[lost] = self.best.actions[lost]
            problem.stepper.decode(lost)
            problem.score(lost)


@lean_kernel
def _judge_and_keep(
    live: Indices,
    costs: Floats,
    start_costs: Floats,
    lowest_costs: Floats,
    best_costs: Floats,
    targets: Floats,
    tolerances: Floats,
    guided: Indices,
    checks_order: bool,
    verdicts: Indices,
    actions: Floats,
    path: Floats,
    best_actions: Floats,
    best_path: Floats,
) -> tuple[int, bool]:
    """Make the trials that the order check accepts the best points. Finished ones leave `live`.

    Returns how many remain at its front, and whether any trial was unusable.
    """
    history = (start_costs, lowest_costs, best_costs)
    judge(live, costs, *history, targets, tolerances, guided, checks_order, verdicts)
    count, has_unusable = 0, False
    for m in live:
        if verdicts[m] >= ACCEPTED:
            for index in range(actions.shape[1]):
                best_actions[m, index] = actions[m, index]
            for index in range(path.shape[1]):
                best_path[m, index] = path[m, index]
            for index in range(costs.shape[1]):
                best_costs[m, index] = costs[m, index]
        has_unusable |= verdicts[m] == UNUSABLE
        if verdicts[m] != FINISHED:
            live[count] = m
            count += 1
    return count, has_unusable


def results_of(problem: Problem, best: Kept, multipliers: Floats) -> Refined:
    """What the problem's candidates have become, at their `best` points."""
    start, proposed, decoding = problem.start, problem.task.candidates, problem.decoding
    refined = Refined(
        proposed.copy(),
        waypoints_of(problem.path, best.path),
        waypoints_of(problem.path, start.path),
        best.costs,
        start.costs,
        multipliers,
        np.zeros(proposed.shape),
        np.zeros(proposed.shape[::2]),
        np.zeros(start.costs.shape),
        np.zeros(len(proposed)),
    )
    _write_changes(
        problem.rounded_start,
        problem.stepper.rounded(best.actions),
        decoding.rows.start,
        decoding.channels,
        flat(start.path),
        flat(best.path),
        *(refined.candidates, refined.edits, refined.clipped, refined.moved),
    )
    for level in problem.levels:
        if level.starts_inside is not None:
            refined.starts_inside[:, level.number] = level.starts_inside
    if problem.broken is not None:
        for array in refined:
            array[problem.broken] = np.nan
        refined.candidates[problem.broken] = proposed[problem.broken]
    return refined


@lean_kernel
def _write_changes(
    start: Floats,
    result: Floats,
    first_row: int,
    channels: Indices,
    path_before: Floats,
    path: Floats,
    candidates: Floats,
    edits: Floats,
    clipped: Floats,
    moved: Floats,
) -> None:
    """Put the `result` for what the decoder reads into the `candidates`, and say what changed."""
    for m in range(len(start)):
        for column, channel in enumerate(channels):
            most = 0.0
            for row in range(start.shape[1]):
                own = (np.uint64(m), np.uint64(first_row + row), np.uint64(channel))
                most = max(most, abs(start[m, row, column] - candidates[own]))
                candidates[own], edits[own] = (
                    result[m, row, column],
                    result[m, row, column] - start[m, row, column],
                )
            clipped[m, channel] = most
        most = 0.0
        for index in range(path.shape[1]):
            most = max(most, abs(path[m, index] - path_before[m, index]))
        moved[m] = most
