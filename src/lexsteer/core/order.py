"""What the priority order allows: the comparisons behind the default rule's promises."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from torch import Tensor

from lexsteer.core import ops
from lexsteer.core.arrays import constant
from lexsteer.core.host import keeps_its_views
from lexsteer.core.objective import Objective


@keeps_its_views
class Order(NamedTuple):
    """Targets and tolerances `(L,)`, highest priority first. Methods take costs `(..., L)`."""

    targets: Tensor  # -inf where there is none
    tolerances: Tensor
    limits: Tensor  # target plus tolerance: above it, a cost misses
    ceilings: Tensor  # the same, but +inf where there is no target
    real_falls: Tensor  # a cost that misses must fall by more than this to count as mended
    hard: tuple[bool, ...]
    guided: tuple[int, ...]

    @classmethod
    def of(cls, objectives: Sequence[Objective], like: Tensor) -> "Order":
        """The order of `objectives`, in the precision and on the device of `like`."""
        targets = [-math.inf if item.target is None else item.target for item in objectives]
        tolerances = [item.tolerance for item in objectives]
        limits = [sum(pair) for pair in zip(targets, tolerances, strict=True)]
        real_falls = [item.tolerance if item.target is None else 0.0 for item in objectives]

        def column(role: str, values: Iterable[float]) -> Tensor:
            return constant(role, tuple(values), like.dtype, like.device)

        return cls(
            column("targets", targets),
            column("tolerances", tolerances),
            column("limits", limits),
            column("ceilings", (math.inf if limit == -math.inf else limit for limit in limits)),
            column("real_falls", real_falls),
            tuple(item.hard for item in objectives),
            tuple(level for level, item in enumerate(objectives) if item.guide),
        )

    def floored(self, costs: Tensor) -> Tensor:
        """The costs as they are compared: all values at or below a target are equal."""
        return ops.maximum(costs, self.targets)

    def meets(self, costs: Tensor) -> Tensor:
        """Whether each cost has a target and is within its tolerance of it."""
        return costs <= self.limits

    def satisfied(self, costs: Tensor) -> Tensor:
        """Like `meets`, but any number satisfies a level without a target."""
        return costs <= self.ceilings

    def judge(self, before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
        """Which costs were harmed on the way from `before` to `after`, and which are excused.

        A cost is excused if a higher one was really mended. It is harmed if it is not excused,
        and either rose by more than its tolerance or began to miss.
        """
        missed = before > self.limits
        excused = ops.any_above(missed & (after < before - self.real_falls))
        ceiling = ops.where(missed, before + self.tolerances, self.limits)
        return (after > ceiling) & ~excused, excused

    def only_guided(self, values: Tensor) -> Tensor:
        """`(..., L)` reduced to the guided levels `(..., G)`."""
        if len(self.guided) == len(self.hard):
            return values
        return ops.columns([values[..., level] for level in self.guided])

    def all_levels(self, values: Tensor) -> Tensor:
        """`(..., G)` spread over `(..., L)`, with zeros for the levels that only select."""
        if len(self.guided) == len(self.hard):
            return values
        columns = {level: values[..., row] for row, level in enumerate(self.guided)}
        zeros = ops.zeros_like(values[..., 0])
        return ops.columns([columns.get(level, zeros) for level in range(len(self.hard))])
