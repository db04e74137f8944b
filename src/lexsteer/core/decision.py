"""What a steerer returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Generic

from typing_extensions import Self

from lexsteer.core.arrays import ArrayT, to_numpy
from lexsteer.core.errors import InputError
from lexsteer.core.explanation import Evidence, explain
from lexsteer.core.objective import Objective


@dataclass(frozen=True, eq=False, repr=False)
class Refinement(Generic[ArrayT]):
    """Refined candidates. Arrays have the input's kind and device, and a leading B if it had one.

    Attributes:
        objectives: The L objectives, highest priority first.
        candidates: `(N, T, A)`, refined, in the input's dtype.
        paths: `(N, T', D)`, decoded from `candidates`, in float64.
        paths_before: The same for the input, after the action limits.
        costs: `(N, L)`, of `candidates`. NaN for a candidate that is not finite.
        costs_before: The same for the input.
        multipliers: `(N, L)`, the weight of each cost's gradient in the last step that was tried.
        iterations: How many were run, in all rounds together.
        edits: `(N, T, A)`, what the refinement added to each candidate.
        clipped: `(N, A)`, the most that the action limits took off each channel before that.
        starts_inside: `(N, L)`, by how much the robot's present position misses each level. A plan
            that leads out of that region without going deeper meets the level.
    """

    objectives: tuple[Objective, ...]
    candidates: ArrayT
    paths: ArrayT
    paths_before: ArrayT
    costs: ArrayT
    costs_before: ArrayT
    multipliers: ArrayT
    iterations: int
    # A recording may lack these.
    edits: ArrayT | None = field(default=None, kw_only=True)
    clipped: ArrayT | None = field(default=None, kw_only=True)
    starts_inside: ArrayT | None = field(default=None, kw_only=True)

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
        parts: dict[str, Any] = {
            name: rows[robot] for name in names if (rows := getattr(self, name)) is not None
        }
        return replace(
            self, **{k: v if getattr(v, "ndim", 1) else v.item() for k, v in parts.items()}
        )

    def __repr__(self) -> str:
        names = " > ".join(objective.name for objective in self.objectives)
        return f"<{type(self).__name__} of candidates {tuple(self.candidates.shape)}: {names}>"


@dataclass(frozen=True, eq=False, repr=False)
class Decision(Refinement[ArrayT]):
    """The action to execute, and the evidence for it: all of `Refinement`, and the choice.

    Attributes:
        action: `(T, A)`: the chosen candidate. Where `held`, the stand-still action has taken its
            place in `candidates`, and `paths`, `costs` and `satisfied` describe that.
        index: Which candidate was chosen. An int, or `(B,)` in a batch.
        satisfied: `(L,)`: whether `action` is within each target plus tolerance.
            True where there is no target.
        dropped_at: `(N,)`: the level at which each candidate dropped out, or L if it passed all.
        held: Whether `action` is the stand-still action. A bool, or `(B,)` in a batch.
        moving_costs: `(L,)`, of the best candidate. Where `held`, they say why.
        cause: If that candidate misses a hard objective: where, and what limited the repair. It is
            empty otherwise, and a list of B texts in a batch.
    """

    action: ArrayT
    index: Any
    satisfied: ArrayT
    dropped_at: ArrayT
    held: Any
    moving_costs: ArrayT | None = field(default=None, kw_only=True)
    cause: Any = field(default=None, kw_only=True)

    def explain(self) -> str:
        """In a few lines of text: each level's cost, what dropped out, and how the plan changed."""
        if self.robots is None:
            return explain(self.evidence(0))
        parts = (f"Robot {robot}: {explain(self.evidence(robot))}" for robot in range(self.robots))
        return "\n\n".join(parts)

    def evidence(self, robot: int) -> Evidence:
        """One robot's part of the decision, in float64 on the host."""
        own = self if self.robots is None else self.for_robot(robot)
        arrays: list[Any] = [getattr(own, name) for name in Evidence._fields[4:]]
        arrays = [None if array is None else to_numpy(array) for array in arrays]
        return Evidence(own.objectives, own.index, own.held, own.cause or "", *arrays)


@dataclass(frozen=True, eq=False)
class Call:
    """One call of `Steerer.steer`, as its observers see it.

    Attributes:
        candidates: As given, like `frozen_rows` and `limits`.
        context: As given, but with each map as the decision saw it.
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
