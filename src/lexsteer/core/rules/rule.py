"""What the refinement loop asks of a rule."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from torch import Tensor

from lexsteer.core.problem import Point, Problem


class Search(NamedTuple):
    """Where each candidate's refinement stands."""

    current: Point  # the next step sets out from here
    best: Point  # this is returned if the refinement ends now
    memory: tuple[Tensor, ...] = ()  # whatever else the rule carries between iterations


class Rule(ABC):
    """A rule. Unless it overrides `observe`, it keeps every step that gives usable costs."""

    checks_order: ClassVar[bool] = False
    """Whether the rule holds the order on the true costs; selection then does its part too."""

    def check(self, guided_names: list[str]) -> None:  # noqa: B027
        """Refuse settings that do not fit the guided objectives."""

    def settings(self) -> tuple[float, ...]:
        """Numbers that reach `weights` as `problem.settings`, so new ones need no recompile."""
        return ()

    def begin(self, problem: Problem, start: Point) -> Search:
        """The state before the first step."""
        return Search(start, start)

    @abstractmethod
    def weights(self, problem: Problem, search: Search) -> Tensor:
        """`(M, G)`: the step is minus the gradients' sum with these weights, before any limit."""

    def observe(
        self, problem: Problem, search: Search, start: Point, trial: Point, admissible: Tensor
    ) -> Search:
        """The state after `trial` was evaluated. Where not `admissible` `(M,)`, it is unusable."""
        kept = trial.where(admissible, search.current)
        return Search(kept, kept)


def above_target(problem: Problem, point: Point) -> Tensor:
    """`(M, G)`: one for each guided level that is not yet good enough, and zero for the rest."""
    unmet = problem.order.only_guided(point.costs > problem.order.targets)
    return unmet.to(point.costs.dtype)
