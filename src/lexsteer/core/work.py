"""The stages of one call, in order: the first round, the choice, later rounds, and any causes."""

import numpy as np

from lexsteer.core.arrays import Floats, Indices
from lexsteer.core.blocks import LARGE_BATCH, refine_in_blocks, search_in_blocks
from lexsteer.core.budget import Budget
from lexsteer.core.cascade import Choice, choose
from lexsteer.core.causes import Effort, causes_of
from lexsteer.core.holding import hold_unfit
from lexsteer.core.jumps import JUMPS
from lexsteer.core.loop import refine, rehearse
from lexsteer.core.problem import Problem, Setup, Task
from lexsteer.core.rounds import rehearse_rounds, search_further
from lexsteer.core.rule import Rule


class Work:
    """One task's refinement. Making one runs the first round.

    Attributes:
        refined: The candidates as they are now.
        used: How many iterations have been run.
    """

    def __init__(
        self,
        setup: Setup,
        task: Task,
        rule: Rule,
        iterations: int,
        rounds: int,
        budget: Budget | None,
    ) -> None:
        self.setup, self._task, self._rule, self._budget = setup, task, rule, budget
        self._iterations = iterations = iterations if len(setup.order.guided) else 0
        self._rounds = rounds if iterations else 1
        if self._is_large(len(task.candidates)):
            self.refined, self.used = refine_in_blocks(setup, task, rule, iterations)
        else:
            problem = Problem(setup, task, steers=iterations > 0)
            self.refined, self.used = refine(problem, rule, iterations, budget)

    def choose(self, values: Floats | None) -> Choice:
        """The cascade's choice among the candidates as they are now."""
        refined, robots = self.refined, self._task.context.robots or 1
        before = refined.costs_before if self._rule.checks_order else None
        return choose(self.setup.order, refined.costs, before, refined.moved, values, robots)

    def search(self, values: Floats | None) -> Choice:
        """Choose, and run the later rounds for each robot whose choice misses a target."""
        choice = self.choose(values)
        if self._rounds == 1 or choice.satisfied.all():
            return choice
        misses = self.setup.order.misses(self.refined.costs[choice.rows]).any(axis=1)
        leaders = choice.rows[misses & (choice.first_miss >= 0)]
        if not len(leaders):
            return choice
        is_large = self._is_large(len(leaders) * JUMPS)
        self.used = (
            search_in_blocks(self._search, leaders, JUMPS) if is_large else self._search(leaders)
        )
        return self.choose(values)

    def causes(self, choice: Choice) -> list[str]:
        """For each robot, why its choice misses a hard objective; empty if it misses none."""
        levels, causes = choice.first_miss, [""] * len(choice.rows)
        robots = np.flatnonzero((levels >= 0) & (levels < len(self.setup.objectives)))
        if len(robots):
            was_cut_short = self._budget is not None and self._budget.has_refused
            effort = Effort(self._iterations, self._rounds, was_cut_short)
            misses = (choice.rows[robots], levels[robots])
            found = causes_of(self.setup, self._task, self.refined, *misses, effort)
            for robot, cause in zip(robots.tolist(), found, strict=True):
                causes[robot] = cause
        return causes

    def rehearse(self) -> None:
        """Run the kernels that this task may have had no need of."""
        setup, task, choice = self.setup, self._task, self.choose(None)
        if len(setup.order.guided):
            rehearse(Problem(setup, task, steers=True), self._rule)
            rehearse_rounds(setup, task, self._rule, self.refined, choice.rows)
        if setup.must_hold:
            hold_unfit(setup, task, self._rule, self.refined, choice)

    def _search(self, leaders: Indices) -> int:
        return search_further(
            self.setup,
            self._task,
            self._rule,
            self.refined,
            leaders,
            rounds=self._rounds,
            iterations=self._iterations,
            budget=self._budget,
            used=self.used,
        )

    def _is_large(self, count: int) -> bool:
        # Users' functions get all candidates at once, and all candidates share one time budget.
        return count >= LARGE_BATCH and not self.setup.uses_torch and self._budget is None
