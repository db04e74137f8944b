"""What a steerer returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Generic, Self

from lexsteer.core.arrays import ArrayT
from lexsteer.core.errors import InputError
from lexsteer.core.objective import Objective


@dataclass(frozen=True, eq=False, repr=False)
class Refinement(Generic[ArrayT]):
    """Refined candidates. Arrays have the input's kind and device, and a leading B if it had one.

    Attributes:
        objectives: The L objectives, highest priority first.
        candidates: `(N, T, A)`, refined, in the input's dtype.
        paths: `(N, T', D)`, decoded from `candidates`.
        paths_before: The same for the input, after the action limits.
        costs: `(N, L)`, of `candidates`. NaN for a candidate that is not finite.
        costs_before: The same for the input.
        multipliers: `(N, L)`, the weight of each cost's gradient in the last step that was tried.
        iterations: How many were run: fewer than allowed once nothing moves, or time runs out.
    """

    objectives: tuple[Objective, ...]
    candidates: ArrayT
    paths: ArrayT
    paths_before: ArrayT
    costs: ArrayT
    costs_before: ArrayT
    multipliers: ArrayT
    iterations: int

    @property
    def robots(self) -> int | None:
        """B, or None if the input had no robot axis."""
        return len(self.costs) if self.costs.ndim == 3 else None

    def for_robot(self, robot: int) -> Self:
        """One robot's part of a batch, as if it had been steered alone."""
        if self.robots is None or not -self.robots <= robot < self.robots:
            raise InputError(f"There is no robot {robot} in a result for {self.robots or 'one'}.")
        names = [
            field.name for field in fields(self) if field.name not in ("objectives", "iterations")
        ]
        parts: dict[str, Any] = {name: getattr(self, name)[robot] for name in names}
        return replace(self, **{k: v if v.ndim else v.item() for k, v in parts.items()})

    def __repr__(self) -> str:
        names = " > ".join(objective.name for objective in self.objectives)
        return f"<{type(self).__name__} of candidates {tuple(self.candidates.shape)}: {names}>"


@dataclass(frozen=True, eq=False, repr=False)
class Decision(Refinement[ArrayT]):
    """The action to execute, and the evidence for it: all of `Refinement`, and the choice.

    Attributes:
        action: `(T, A)`: the chosen candidate, or the stand-still action where `held`.
        index: Which candidate was chosen. An int, or `(B,)` in a batch.
        satisfied: `(L,)`: whether the chosen candidate is within each target plus tolerance.
            True where there is no target.
        dropped_at: `(N,)`: the level at which each candidate dropped out, or L if it passed all.
        held: Whether `action` is the stand-still action. A bool, or `(B,)` in a batch.
    """

    action: ArrayT
    index: Any
    satisfied: ArrayT
    dropped_at: ArrayT
    held: Any

    def explain(self) -> str:
        """In a few lines of text: each level's cost, what dropped out, and how the plan changed."""
        from lexsteer.core.explanation import explain

        if self.robots is None:
            return explain(self)
        parts = (f"Robot {robot}: {explain(self.for_robot(robot))}" for robot in range(self.robots))
        return "\n\n".join(parts)


@dataclass(frozen=True, eq=False)
class Call:
    """One call of `Steerer.steer`, as its observers see it.

    Attributes:
        candidates: As given, like `context`, `frozen_rows` and `limits`.
        values: The value head's scores, if there were any.
        refused: Whether the call raises `ViolationError`, so that the action is not executed.
        was_cut_short: Whether the time budget ended the refinement.
    """

    candidates: Any
    context: Mapping[str, Any]
    values: Any
    frozen_rows: int
    decision: Decision[Any]
    refused: bool
    was_cut_short: bool
    limits: tuple[Any, Any] | None = field(default=None, kw_only=True)
