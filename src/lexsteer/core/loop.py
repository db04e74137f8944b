"""The refinement loop: step, decode, score, check. It is the same for every rule."""

import time
from typing import Any, NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Indices
from lexsteer.core.decoder import waypoints_of
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import lean_kernel
from lexsteer.core.order import ACCEPTED, FINISHED, UNUSABLE, judge, worth_refining
from lexsteer.core.problem import Problem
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


class Deadline:
    """Keeps a call within its time budget. It starts when it is made."""

    def __init__(self, seconds: float) -> None:
        self._last = time.perf_counter()
        self._end, self._longest = self._last + seconds, 0.0
        self.has_refused = False

    def allows_another(self) -> bool:
        """Whether one more iteration fits, and the selection after it. Ask once before each."""
        now = time.perf_counter()
        self._longest, self._last = max(self._longest, now - self._last), now
        self.has_refused = now + 2 * self._longest >= self._end
        return not self.has_refused


def refine(
    problem: Problem, rule: Rule, iterations: int, deadline: Deadline | None = None
) -> tuple[Refined, int]:
    """Refine the problem's candidates. How many of the `iterations` were needed comes second."""
    if not iterations:
        return _results(problem, problem.kept(), np.zeros(problem.point.costs.shape)), 0
    descent, used = _Descent(problem, rule), 0
    if problem.subspace.to_fit is not None:
        descent.try_the_fit()
    while used < iterations and len(descent.search.live):
        if deadline is not None and not deadline.allows_another():
            break
        if used == iterations - 1:
            problem.drop_gradients()
        if not descent.step():
            break
        used += 1
    return _results(problem, descent.best, descent.multipliers), used


def rehearse(problem: Problem, rule: Rule) -> None:
    """Run every kernel of an iteration once, whether or not any candidate needs an edit."""
    descent = _Descent(problem, rule)
    descent.step()
    descent.search.live = problem.everyone[:1].copy()
    descent.try_offsets()
    descent.search.live = problem.everyone[:1].copy()
    descent.step()


class _Descent:
    """One run of a rule, from the start to each candidate's best point."""

    def __init__(self, problem: Problem, rule: Rule) -> None:
        self.problem, self.rule, start, stepper = problem, rule, problem.start, problem.stepper
        self.multipliers = np.zeros(start.costs.shape)
        order, point = problem.setup.order, problem.point
        limits = (order.targets, order.tolerances, order.guided, rule.checks_order)
        live = worth_refining(point.costs, *limits)
        problem.find_directions(live)
        self._has_tried = False
        count, self.best = len(point.costs), problem.kept()
        self.search = search = Search(
            order,
            live,
            point,
            stepper.longest,
            stepper.dimensions,
            problem.setup.has_guide,
            verdicts=np.zeros(count, np.int64),
        )
        rule.begin(search)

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

    def step(self) -> bool:
        """Try the step that the rule proposes. Returns whether any candidate moved."""
        search = self.search
        if self._has_tried:  # Nobody needs the directions at a last trial.
            self.problem.find_directions(search.live)
            self.rule.learn(search)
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
        self._has_tried = True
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


def _results(problem: Problem, best: Kept, multipliers: Floats) -> Refined:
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
