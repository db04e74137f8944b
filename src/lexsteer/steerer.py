"""The one object that users call: refine every candidate, then select."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from lexsteer.core import checks
from lexsteer.core.arrays import Array, ArrayT, Flags, Floats, Numbers, read_floats
from lexsteer.core.budget import Budget, Deadline
from lexsteer.core.cascade import Choice, checked_values
from lexsteer.core.context import Context
from lexsteer.core.decision import Call, Decision, Refinement
from lexsteer.core.decoder import Decoder, checked_limits
from lexsteer.core.edit import Edit
from lexsteer.core.errors import InputError, ViolationError
from lexsteer.core.explanation import describe_fault
from lexsteer.core.holding import hold_unfit
from lexsteer.core.loop import Refined
from lexsteer.core.objective import Objective
from lexsteer.core.problem import Setup, Task
from lexsteer.core.rule import Rule
from lexsteer.core.work import Work
from lexsteer.settings import CHECKS, checked_count, setup_of

Values: TypeAlias = Array | Callable[[Any], Array]
Limits: TypeAlias = tuple[Numbers, Numbers]
Redraw: TypeAlias = Callable[[Flags, float], Array | None]
"""Given which robots `(B or 1,)` have no fit candidate, and the seconds that are left: all robots'
candidates, with new ones for those. None gives up."""


class Steerer:
    """Makes a policy's candidates obey objectives in priority order. Keeps no state between calls.

    Each argument is an attribute too. An assignment is checked, and counts from the next call.

    Args:
        objectives: Highest priority first; at most 8 of them may guide.
        max_step: How far any waypoint may move in one iteration, in workspace units. None follows
            from the size of each proposal.
        decoder: Maps actions to the path that they make: one of `ls.decoders`, or any
            differentiable function. None means that the sample is the path.
        edit: What is edited; `ls.edits.Smooth()` by default.
        rule: How gradients combine; `ls.rules.ScaleFree()` by default.
        iterations: Refinement steps in each round, up to 10,000. Zero only selects.
        rounds: The most rounds. Later ones set out from sideways jumps around the best plan, and
            run only while that misses a target. None is 8, or 1 for the baseline rules.
        redraws: How often a sampler or an adapter may ask its policy again, before the steerer
            holds or raises.
        max_deviation: How far any waypoint may move in all, in workspace units. Without it, that
            is `iterations` times `max_step`.
        on_violation: What happens when the best candidate misses a hard objective. "raise" raises
            `ViolationError`, "hold" returns the decoder's stand-still action unless that misses a
            higher one, and "best" returns that candidate.
        compile: Run your own PyTorch costs and decoder through `torch.compile`.
        time_budget: Seconds for each call. Refinement stops early, with the best checked result.
        observers: Each is given the `Call` at the end of every `steer`, also one that raises
            `ViolationError`. They are kept in the list `observers`, which may be changed.
    """

    objectives: tuple[Objective, ...]
    decoder: Decoder
    edit: Edit
    rule: Rule
    observers: list[Callable[[Call], object]]
    _setup: Setup

    def __init__(
        self,
        objectives: Iterable[Objective],
        *,
        max_step: float | None = None,
        decoder: Decoder | Callable[..., Any] | None = None,
        edit: Edit | None = None,
        rule: Rule | None = None,
        iterations: int = 15,
        rounds: int | None = None,
        redraws: int = 2,
        max_deviation: float | None = None,
        on_violation: Literal["raise", "hold", "best"] = "raise",
        compile: bool = False,
        time_budget: float | None = None,
        observers: Iterable[Callable[[Call], object]] = (),
    ) -> None:
        self.max_step, self.iterations, self.max_deviation = max_step, iterations, max_deviation
        self.rounds, self.redraws = rounds, redraws
        self.on_violation, self.compile, self.time_budget = on_violation, compile, time_budget
        parts = {"objectives": objectives, "decoder": decoder, "edit": edit, "rule": rule}
        for name, value in {**parts, "observers": observers}.items():
            setattr(self, name, value)
        vars(self)["_setup"] = setup_of(vars(self))

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in CHECKS:
            raise AttributeError(f"A Steerer has no setting {name!r}. It has {list(CHECKS)}.")
        changed = {name: CHECKS[name](value, name)}
        if "_setup" in vars(self):
            changed["_setup"] = setup_of(vars(self) | changed)
        vars(self).update(changed)

    @property
    def uses_torch(self) -> bool:
        """Whether a cost or the decoder is your own PyTorch code, which `compile` may speed up."""
        return self._setup.uses_torch

    def steer(
        self,
        candidates: ArrayT,
        *,
        context: Mapping[str, Any] | None = None,
        values: Values | None = None,
        frozen_rows: int = 0,
        iterations: int | None = None,
        time_budget: float | Budget | None = None,
        limits: Limits | None = None,
        redraw: Redraw | None = None,
    ) -> Decision[ArrayT]:
        """Refine the candidates and choose one. The input is never changed.

        Args:
            candidates: `(N, T, A)`, or `(B, N, T, A)` for B independent robots.
            context: Fills the further parameters of the costs and the decoder, by name.
            values: The value head's scores `(N,)` or `(B, N)`, higher is better, or a function
                that scores the refined candidates. They break the cascade's last tie.
            frozen_rows: How many first rows will have been executed when the answer arrives.
                They are scored, but never edited.
            iterations: Replaces the steerer's for this call, like `time_budget`.
            limits: `(low, high)`, each a number, `(A,)` or `(B, A)`. No edit of this call takes an
                action beyond them, or further beyond them than it was.
            redraw: Asks the policy again, before holding or raising; `ls.Draws` makes one. It is
                not used with frozen rows, which would no longer cover the delay, nor with fixed
                `values`, which belong to these candidates.

        Raises:
            ViolationError: A hard objective is missed, or every candidate is NaN.
        """
        setup, budget = self._setup, self._budget(time_budget)
        task, leading = _task_of(candidates, context, frozen_rows, limits, is_final=True)
        scores = None if values is None or callable(values) else checked_values(values, leading)
        work = self._work(task, iterations, budget)
        choice = work.search(scores)
        may_redraw = self.on_violation != "best" and not task.frozen_rows and scores is None
        for _ in range(self.redraws if may_redraw and redraw is not None else 0):
            if (drawn := self._ask_again(redraw, choice, budget)) is None:
                break
            candidates, entries = cast(ArrayT, drawn), task.context.entries
            task, leading = _task_of(candidates, entries, frozen_rows, limits, is_final=True)
            work = self._work(task, iterations, budget)
            choice = work.search(None)

        refined, robots = work.refined, len(choice.rows)
        if callable(values):
            values = values(task.kind.restored(_with_axes(leading, refined.candidates)))
            choice = work.choose(checked_values(values, leading))
        moving_costs, held = refined.costs.take(choice.rows, 0), np.zeros(robots, np.bool_)
        has_unfit = min(choice.first_miss.tolist()) < len(setup.objectives)
        causes = work.causes(choice) if has_unfit else [""] * robots
        if has_unfit and setup.must_hold:
            held = hold_unfit(setup, task, self.rule, refined, choice)

        kind, is_batch = task.kind, len(leading) == 2
        own = slice(None) if is_batch else 0
        decision = Decision(
            **_restored(setup, task, leading, refined),
            iterations=work.used,
            action=kind.restored(refined.candidates[choice.rows[own]]),
            index=kind.placed(choice.chosen) if is_batch else int(choice.chosen[0]),
            satisfied=kind.placed(choice.satisfied[own]),
            dropped_at=kind.placed(choice.dropped_at[own]),
            held=kind.placed(held) if is_batch else bool(held[0]),
            moving_costs=kind.precise.restored(moving_costs[own]),
            cause=causes[own],
        )
        refusal = self._refusal(decision, choice) if has_unfit and not setup.must_hold else None
        was_cut_short = budget is not None and budget.has_refused
        for observer in self.observers:
            inputs = (candidates, task.context.entries, values, frozen_rows)
            observer(Call(*inputs, decision, bool(refusal), was_cut_short, limits=limits))
        if refusal:
            raise ViolationError(refusal, decision)
        return decision

    def refine(
        self,
        candidates: ArrayT,
        *,
        context: Mapping[str, Any] | None = None,
        iterations: int | None = None,
        frozen_rows: int = 0,
        limits: Limits | None = None,
    ) -> Refinement[ArrayT]:
        """Refine for one round without choosing, so no miss raises. See `steer` for the rest."""
        task, leading = _task_of(candidates, context, frozen_rows, limits, is_final=False)
        work = self._work(task, iterations, self._budget(None))
        return Refinement(
            **_restored(work.setup, task, leading, work.refined), iterations=work.used
        )

    def warmup(
        self,
        candidates: ArrayT,
        *,
        context: Mapping[str, Any] | None = None,
        values: Values | None = None,
        frozen_rows: int = 0,
        for_window: bool = False,
    ) -> Decision[ArrayT]:
        """Compile or load every kernel and build the maps' grids, before the first control step.

        Pass arguments like the loop's. No miss raises, and no observer is told, so do not execute
        the decision. It prepares the edits between a sampler's steps too, whatever `for_window` is.
        """
        twin = self.for_warmup()
        return twin.steer(candidates, context=context, values=values, frozen_rows=frozen_rows)

    def for_warmup(self) -> "Steerer":
        """A twin with no observers or budget, which lets misses by and runs every kernel."""
        twin = copy.copy(self)
        policy = "best" if self.on_violation == "raise" else self.on_violation
        vars(twin).update(observers=[twin._rehearse], time_budget=None, on_violation=policy)
        return twin

    def __repr__(self) -> str:
        names = " > ".join(objective.name for objective in self.objectives)
        return f"<Steerer {names}: {self.rule}, {self.edit}, max_step={self.max_step}>"

    def _rehearse(self, call: Call) -> None:
        """Run the kernels that `call` may have had no need of."""
        task, _ = _task_of(call.candidates, call.context, 0, (-np.inf, np.inf), is_final=False)
        self._work(task, 0, None).rehearse()

    def _work(self, task: Task, iterations: int | None, budget: Budget | None) -> Work:
        count = self.iterations if iterations is None else checked_count(iterations, "iterations")
        return Work(self._setup, task, self.rule, count, self.rounds or self.rule.rounds, budget)

    def _ask_again(
        self, redraw: Redraw | None, choice: Choice, budget: Budget | None
    ) -> Array | None:
        """New candidates, if a robot needs them and there is time."""
        is_unfit = choice.first_miss < len(self.objectives)
        if redraw is None or not is_unfit.any():
            return None
        if budget is None:
            return redraw(is_unfit, math.inf)
        drawn = redraw(is_unfit, budget.seconds_left)
        budget.resume()
        return drawn

    def _budget(self, time_budget: float | Budget | None) -> Budget | None:
        seconds = self.time_budget if time_budget is None else time_budget
        if seconds is None or isinstance(seconds, Budget):
            return seconds
        return (
            None if seconds == math.inf else Deadline(checks.non_negative(seconds, "time_budget"))
        )

    def _refusal(self, decision: Decision[Any], choice: Choice) -> str | None:
        """Why the unfit robots get nothing. Even "best" has nothing if all candidates are NaN."""
        highest_allowed = len(self.objectives) if self.on_violation == "raise" else 0
        whose = "" if decision.robots is None else " for robot {}"
        faults = [
            f"No candidate is fit to execute{whose.format(robot)}: "
            f"{describe_fault(decision.evidence(robot))}"
            for robot in np.flatnonzero(choice.first_miss < highest_allowed).tolist()
        ]
        advice = 'The error\'s .decision has the details; on_violation="hold" stands still instead.'
        return "\n".join([*faults, advice]) if faults else None


def _task_of(
    candidates: object,
    context: Mapping[str, Any] | None,
    frozen_rows: int,
    limits: Limits | None,
    *,
    is_final: bool,
) -> tuple[Task, tuple[int, ...]]:
    """One call's checked input, and the candidates' leading axes: `(N,)` or `(B, N)`."""
    array, kind = read_floats(candidates, "candidates")
    if array.ndim not in (3, 4):
        raise InputError(
            f"candidates must have shape (N, T, A), or (B, N, T, A) for B robots, but have "
            f"{array.shape}. For a single chunk (T, A), pass chunk[None]."
        )
    if not array.size:
        raise InputError(
            f"candidates are empty, with shape {array.shape}. Pass at least one chunk."
        )
    if not kind.is_floating:
        raise InputError("candidates are whole numbers. Convert them to floating point.")
    robots, channels = len(array) if array.ndim == 4 else None, array.shape[-1]
    bounds = None if limits is None else checked_limits(limits)
    if bounds is not None:
        bounds = bounds.reshape(2, -1, bounds.shape[-1]).swapaxes(0, 1)
        if len(bounds) not in (1, robots) or bounds.shape[2] not in (1, channels):
            raise InputError(
                f"Each limit must be a number, ({channels},), or one such row for each robot."
            )
    if type(frozen_rows) is not int or frozen_rows < 0:
        frozen_rows = checks.whole_number(frozen_rows, "frozen_rows", least=0)
    rows = array.reshape(-1, *array.shape[-2:])
    task = Task(rows, kind, Context(context, robots), frozen_rows, bounds, is_final)
    return task, array.shape[:-2]


def _with_axes(leading: tuple[int, ...], rows: Floats) -> Floats:
    return rows if len(leading) == 1 else rows.reshape(*leading, *rows.shape[1:])


def _restored(
    setup: Setup, task: Task, leading: tuple[int, ...], refined: Refined
) -> dict[str, Any]:
    """The fields of a `Refinement`, in the input's kind. Paths stay in float64, for large maps."""
    kind, precise = task.kind, task.kind.precise
    if len(leading) > 1:
        refined = Refined(*(_with_axes(leading, rows) for rows in refined))
    return {
        "objectives": setup.objectives,
        "candidates": kind.restored(refined.candidates),
        "paths": kind.placed(refined.paths),
        "paths_before": kind.placed(refined.paths_before),
        "costs": precise.restored(refined.costs),
        "costs_before": precise.restored(refined.costs_before),
        "multipliers": precise.restored(refined.multipliers),
        "edits": precise.restored(refined.edits),
        "clipped": precise.restored(refined.clipped),
        "starts_inside": precise.restored(refined.starts_inside),
    }
