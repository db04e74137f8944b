"""The baseline: gradient descent on a weighted sum of the costs."""

from collections.abc import Iterable

from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.errors import InputError
from lexsteer.core.problem import Problem
from lexsteer.core.rules.rule import Rule, Search, above_target


class WeightedSum(Rule):
    """Descend sum_k w_k max(c_k, t_k). It holds no order; it is here to be compared with.

    Args:
        weights: One for each guided objective, in their order.
        step_size: The factor on the summed gradient, before `max_step` shortens the step.
    """

    def __init__(self, weights: Iterable[float], step_size: float) -> None:
        if not isinstance(weights, Iterable):
            raise InputError(f"weights must list one number for each objective: {weights!r}.")
        self.cost_weights = tuple(checks.non_negative(weight, "A weight") for weight in weights)
        self.step_size = checks.positive(step_size, "step_size")

    def __repr__(self) -> str:
        return f"WeightedSum({self.cost_weights}, step_size={self.step_size})"

    def check(self, guided_names: list[str]) -> None:
        if len(self.cost_weights) != len(guided_names):
            raise InputError(
                f"WeightedSum has {len(self.cost_weights)} weights, but the guided objectives "
                f"are {guided_names}. Give one weight for each."
            )

    def settings(self) -> tuple[float, ...]:
        return tuple(self.step_size * weight for weight in self.cost_weights)

    def weights(self, problem: Problem, search: Search) -> Tensor:
        return problem.settings * above_target(problem, search.current)
