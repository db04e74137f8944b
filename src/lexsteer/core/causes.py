"""Where a plan misses a hard objective, and what kept the refinement from mending that."""

from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import Indices
from lexsteer.core.cost import Blame
from lexsteer.core.errors import CostError
from lexsteer.core.loop import Refined
from lexsteer.core.problem import Problem, Setup, Task
from lexsteer.core.steps import flat, furthest_of

_NEARLY = 0.9  # of a limit
_OPPOSED_COSINE = -0.5
# What the edit leaves of a gradient is rounding below this share.
_NOTHING_LEFT = 1e-9


class Effort(NamedTuple):
    """What the refinement was allowed."""

    iterations: int
    rounds: int
    was_cut_short: bool


def causes_of(
    setup: Setup, task: Task, refined: Refined, rows: Indices, levels: Indices, effort: Effort
) -> list[str]:
    """In words, for each of `rows` of `refined`: why it misses its one of the hard `levels`."""
    robots = rows // (len(task.candidates) // (task.context.robots or 1))
    own = task.of_robots(robots, task.candidates[rows])._replace(is_new=False)
    try:
        problem = Problem(setup._replace(compile=False), own, steers=effort.iterations > 0)
    except CostError:  # It needs all candidates at once. The miss itself must still be reported.
        return [""] * len(rows)
    problem.point.actions[:] = problem.decoding.read_part(refined.candidates[rows])
    problem.stepper.decode(problem.everyone)
    problem.score(problem.everyone)
    # The edit clears the gradients' parts that it cannot follow.
    blames = [setup.costs[k].blame(problem.levels[k], m) for m, k in enumerate(levels.tolist())]
    slopes = [
        sum(float(np.abs(each[m]).sum()) for each in problem.levels[k].by_output.values())
        for m, k in enumerate(levels.tolist())
    ]
    if effort.iterations:
        problem.find_directions(problem.everyone)
    return [
        f"{_place(problem, blame)}{_limit(problem, m, int(levels[m]), blame, slopes[m], effort)}"
        for m, blame in enumerate(blames)
    ]


def _place(problem: Problem, blame: Blame) -> str:
    row = None if blame.row is None else problem.decoding.rows.start + blame.row
    parts = [
        *([f"on the way to row {row}"] if row is not None else []),
        *([f"at {blame.link}"] if blame.link else []),
        *([f"against {blame.obstacle}"] if blame.obstacle else []),
        *([f"in {blame.member}"] if blame.member else []),
    ]
    return f"The miss is worst {', '.join(parts)}. " if parts else ""


def _limit(problem: Problem, m: int, level: int, blame: Blame, slope: float, effort: Effort) -> str:
    setup, guided = problem.setup, problem.setup.order.guided.tolist()
    if level not in guided:
        return "That objective has guide=False, so no edit tried to mend it."
    if not effort.iterations:
        return "With iterations=0, no edit tried to mend it."
    if blame.row is not None and blame.row < problem.layout.frozen_rows:
        return "That row is one of the frozen_rows, which no edit may change."
    if effort.was_cut_short:
        return "The time_budget ran out before it was mended."
    step = float(problem.stepper.max_steps[m])
    origin = "" if setup.max_step else ", which follows from the proposal's size"
    reach = f"iterations={effort.iterations} times max_step={step:.3g}{origin}"
    distance = effort.iterations * step
    if setup.max_deviation is not None and (effort.rounds > 1 or setup.max_deviation < distance):
        reach, distance = f"max_deviation={setup.max_deviation:g}", setup.max_deviation
    change = problem.point.path[m : m + 1] - problem.start.path[m : m + 1]
    if furthest_of(change, problem.stepper.dimensions)[0] >= _NEARLY * distance:
        return f"The repair went as far as it may, which is {reach}. Allow it more."
    obstacle = _in_the_way(problem, m, guided.index(level), slope)
    if effort.rounds == 1:
        return obstacle or f"Descent did not get past it within {reach}. More rounds look further."
    return f"{obstacle}{' ' * bool(obstacle)}No way round was found within {reach}."


def _in_the_way(problem: Problem, m: int, row: int, slope: float) -> str:
    """What stops the descent of the guided level `row`, whose gradient has the size `slope`."""
    if not slope:
        return "The cost has no gradient there."
    stepper, gram = problem.stepper, problem.point.gram[m]
    low, high = stepper.bounds[m * len(stepper.bounds) // len(stepper.actions)]
    now, before = flat(stepper.actions)[m], flat(problem.start.actions)[m]
    is_stopped = ((now <= low) | (now >= high)) & ((now != before) | (gram[row, row] == 0))
    if is_stopped.any():
        channels = problem.decoding.channels[is_stopped.reshape(stepper.actions.shape[1:]).any(0)]
        return f"The repair met the action limits, in the channels {channels.tolist()}."
    if np.sqrt(gram[row, row]) <= _NOTHING_LEFT * slope:
        return f"The edit, {problem.setup.edit}, cannot move the path the way that would mend it."
    for above, level in enumerate(problem.setup.order.guided[:row].tolist()):
        if gram[row, above] < _OPPOSED_COSINE * np.sqrt(gram[row, row] * gram[above, above]):
            name = problem.setup.objectives[level].name
            return f"The higher objective {name!r} pulls the other way."
    return ""
