"""The baseline: gradient descent on a weighted sum of the costs."""

from collections.abc import Iterable

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import Floats
from lexsteer.core.errors import InputError
from lexsteer.core.rule import Rule, Search


class WeightedSum(Rule):
    """Descend sum_k w_k max(c_k, t_k). It holds no order; it is here to be compared with.

    Args:
        weights: One for each guided objective, in their order.
        step_size: The factor on the summed gradient, before `max_step` shortens the step.
    """

    checks_order, rounds = False, 1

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

    def weights(self, search: Search) -> Floats:
        is_unmet = (search.point.costs > search.order.targets)[:, search.order.guided]
        weights: Floats = np.where(is_unmet, np.multiply(self.step_size, self.cost_weights), 0.0)
        return weights
