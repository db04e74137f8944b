"""One level of the priority order."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

from lexsteer.core import checks
from lexsteer.core.cost import BaseCost
from lexsteer.core.errors import InputError


@dataclass(frozen=True)
class Objective:
    """A named cost, and how strictly it counts.

    Attributes:
        name: Used in explanations and errors; unique within a steerer.
        cost: Maps paths `(..., T, D)` to costs `(...)`, lower is better. Its further parameters
            are filled by name from the context.
        tolerance: Differences up to this size, in the cost's own units, are left for the levels
            below to decide.
        target: The value that is good enough. None takes the cost's own target, or else means
            as low as possible.
        hard: Whether an action that misses the target must not be executed.
        guide: False uses the cost to check and select only, so it needs no gradient.
        on: Which of the decoder's named outputs the cost is given: "path", unless a built-in cost
            is meant for another. Clearances read "body", which is the path if there is no body.
        steps: The slice of the horizon that the cost is given; None is all of it.
    """

    name: str
    cost: Callable[..., Any]
    _: KW_ONLY
    tolerance: float = 0.0
    target: float | None = None
    hard: bool = False
    guide: bool = True
    on: str = ""
    steps: slice | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(
                f"An objective's name must be text, but is {self.name!r}. "
                'Write Objective("name", cost).'
            )
        if not callable(self.cost) or isinstance(self.cost, type):
            raise InputError(
                f"{self.label}: the cost must be a function or an instance, but is {self.cost!r}."
            )
        tolerance = checks.non_negative(self.tolerance, f"{self.label}: the tolerance")
        object.__setattr__(self, "tolerance", tolerance)
        if not self.on:
            object.__setattr__(
                self, "on", self.cost.reads if isinstance(self.cost, BaseCost) else "path"
            )
        own_target = self.cost.target if isinstance(self.cost, BaseCost) else None
        target = own_target if self.target is None else self.target
        if target is not None:
            target = checks.finite_number(target, f"{self.label}: the target")
        object.__setattr__(self, "target", target)
        if self.hard and target is None:
            raise InputError(
                f"{self.label} is hard, but has no target to miss. Give it one, such as target=0.0."
            )
        if self.steps is not None:
            checks.row_range(self.steps, f"{self.label}: steps")

    @cached_property
    def label(self) -> str:
        """How messages refer to this objective."""
        return f"Objective {self.name!r}"
