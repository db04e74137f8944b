"""The one object that users call: refine every candidate, then select."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import Array, ArrayT, to_tensor
from lexsteer.core.binding import Candidates, bind_problem
from lexsteer.core.cascade import Choice, checked_values
from lexsteer.core.cost import Cost, FunctionCost
from lexsteer.core.decision import Call, Decision, Refinement
from lexsteer.core.decoder import Decoder, Function, Identity
from lexsteer.core.edits import Direct, Edit
from lexsteer.core.errors import InputError, ViolationError
from lexsteer.core.execution import Allowance, Executor, Job, own_modes
from lexsteer.core.explanation import describe_fault
from lexsteer.core.objective import Objective
from lexsteer.core.ops import finite_or_zero, where_rows
from lexsteer.core.problem import Problem
from lexsteer.core.rules.rule import Rule
from lexsteer.core.rules.scale_free import ScaleFree
from lexsteer.core.solver import MAX_GUIDED_LEVELS

Values = Array | Callable[[Any], Array]


class Steerer:
    """Makes a policy's candidates obey objectives in priority order. Keeps no state between calls.

    Args:
        objectives: Highest priority first; at most 8 of them may guide.
        max_step: How far any waypoint may move in one iteration, in workspace units.
        decoder: Maps actions to the path that they make: one of `ls.decoders`, or any
            differentiable function. None means that the sample is the path.
        edit: What is edited; `ls.edits.Direct()` by default.
        rule: How gradients combine; `ls.rules.ScaleFree()` by default.
        iterations: Refinement steps in each call. Zero only selects.
        max_deviation: How far any waypoint may move in all, in workspace units.
        on_violation: What happens when the best candidate misses a hard objective. "raise" raises
            `ViolationError`, "hold" returns the decoder's stand-still action, and "best" returns
            that candidate.
        compile: Run through `torch.compile`. The first call for each shape of input compiles.
        time_budget: Seconds for each call. Refinement stops early, with the best checked result.
        observers: Each is given the `Call` at the end of every `steer`, also one that raises
            `ViolationError`. They are kept in the list `observers`, which may be changed.
    """

    def __init__(
        self,
        objectives: Iterable[Objective],
        *,
        max_step: float,
        decoder: Decoder | Callable[..., Any] | None = None,
        edit: Edit | None = None,
        rule: Rule | None = None,
        iterations: int = 15,
        max_deviation: float | None = None,
        on_violation: Literal["raise", "hold", "best"] = "raise",
        compile: bool = False,
        time_budget: float | None = None,
        observers: Iterable[Callable[[Call], object]] = (),
    ) -> None:
        self.objectives = _checked_objectives(objectives)
        self.max_step = checks.positive(max_step, "max_step")
        self.decoder = _checked_decoder(decoder)
        self.edit = checks.instance(edit or Direct(), "edit", Edit, "ls.edits.Spline()")
        self.rule = checks.instance(rule or ScaleFree(), "rule", Rule, "ls.rules.ScaleFree()")
        self.rule.check([objective.name for objective in self.objectives if objective.guide])
        self.iterations = checks.whole_number(iterations, "iterations", least=0)
        self.max_deviation = (
            None if max_deviation is None else checks.positive(max_deviation, "max_deviation")
        )
        checks.one_of(on_violation, "on_violation", ("raise", "hold", "best"))
        self.on_violation = on_violation
        self._costs = tuple(
            objective.cost if isinstance(objective.cost, Cost) else FunctionCost(objective.cost)
            for objective in self.objectives
        )
        self.time_budget = (
            None if time_budget is None else checks.positive(time_budget, "time_budget")
        )
        self.observers = [
            checks.instance(observer, "An observer", Callable, "ls.recording.Recorder(path)")
            for observer in checks.instance(observers, "observers", Iterable, "[recorder]")
        ]
        self._executor = Executor(compile=compile)

    def steer(
        self,
        candidates: ArrayT,
        *,
        context: Mapping[str, Any] | None = None,
        values: Values | None = None,
        frozen_rows: int = 0,
        iterations: int | None = None,
        time_budget: float | None = None,
        limits: tuple[Any, Any] | None = None,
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

        Raises:
            ViolationError: A hard objective is missed, or every candidate is NaN.
        """
        allowance = self._allowance(iterations, time_budget)
        with own_modes(candidates):
            batch = Candidates.of(candidates)
            problem = _within(self._bind(batch, context, frozen_rows), batch, limits)
            scores = None if values is None or callable(values) else _scores(values, batch)
            job = Job(problem, self.rule, batch.flat, batch.robots or 1, True, scores)
            refined, choice, used = self._executor.run(job, allowance)
        if callable(values):
            values = values(batch.restore(refined.candidates.clone()))
            choice = job._replace(values=_scores(values, batch)).choose(refined)
        assert choice is not None

        is_unfit = bool(choice.unfit.any())
        holds = is_unfit and self.on_violation == "hold"
        action = _holding(problem, choice) if holds else choice.action
        decision = Decision(
            self.objectives,
            **batch.restore_all(refined),
            iterations=used.iterations,
            action=batch.restore_choice(action),
            index=batch.restore_choice(choice.chosen),
            satisfied=batch.restore_choice(choice.satisfied),
            dropped_at=batch.restore_choice(choice.dropped_at),
            held=batch.restore_choice(choice.unfit & holds),
        )
        refusal = self._refusal(decision, choice.unfit) if is_unfit and not holds else None
        for observer in self.observers:
            observer(
                Call(
                    candidates,
                    context or {},
                    values,
                    frozen_rows,
                    decision,
                    bool(refusal),
                    used.was_cut_short,
                    limits=limits,
                )
            )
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
        limits: tuple[Any, Any] | None = None,
    ) -> Refinement[ArrayT]:
        """Refine without choosing, so no miss raises. `iterations` replaces the steerer's."""
        allowance = self._allowance(iterations, None)
        with own_modes(candidates):
            batch = Candidates.of(candidates)
            problem = _within(self._bind(batch, context, frozen_rows), batch, limits)
            job = Job(problem, self.rule, batch.flat, batch.robots or 1)
            refined, _, used = self._executor.run(job, allowance)
        return Refinement(self.objectives, **batch.restore_all(refined), iterations=used.iterations)

    def warmup(
        self,
        candidates: ArrayT,
        *,
        context: Mapping[str, Any] | None = None,
        values: Values | None = None,
        frozen_rows: int = 0,
        for_window: bool = False,
    ) -> Decision[ArrayT]:
        """Compile, build the maps' grids and time the loop, before the first control step.

        Pass arguments shaped like the loop's. No miss raises, and no observer is told, so do not
        execute the decision. `for_window` also prepares the edits between a sampler's steps.
        """
        twin = self.for_warmup()
        # Rows that are frozen at all need a graph of their own, and the first call times nothing.
        for rows in sorted({0, frozen_rows}) * 2:
            if for_window:
                twin.refine(candidates, context=context, frozen_rows=rows)
            decision = twin.steer(candidates, context=context, values=values, frozen_rows=rows)
        return decision

    def for_warmup(self) -> "Steerer":
        """A twin that shares the compiled code, has no observers or budget, and lets misses by."""
        twin = copy.copy(self)
        twin.observers, twin.time_budget = [], None
        twin.on_violation = "best" if self.on_violation == "raise" else self.on_violation
        return twin

    def __repr__(self) -> str:
        names = " > ".join(objective.name for objective in self.objectives)
        return f"<Steerer {names}: {self.rule}, {self.edit}, max_step={self.max_step}>"

    def _bind(
        self, batch: Candidates, context: Mapping[str, Any] | None, frozen_rows: int
    ) -> Problem:
        return bind_problem(
            batch,
            context,
            objectives=self.objectives,
            costs=self._costs,
            decoder=self.decoder,
            edit=self.edit,
            settings=self.rule.settings(),
            max_step=self.max_step,
            max_deviation=self.max_deviation,
            frozen_rows=checks.whole_number(frozen_rows, "frozen_rows", least=0),
            must_hold=self.on_violation == "hold",
        )

    def _allowance(self, iterations: int | None, time_budget: float | None) -> Allowance:
        count = self.iterations if iterations is None else iterations
        seconds = self.time_budget if time_budget is None else time_budget
        is_limited = seconds is not None and seconds != math.inf
        return Allowance.from_now(
            checks.whole_number(count, "iterations", least=0),
            checks.non_negative(seconds, "time_budget") if is_limited else None,
        )

    def _refusal(self, decision: Decision[Any], unfit: Tensor) -> str | None:
        """Why the unfit robots get nothing. Even "best" has nothing if all candidates are NaN."""
        faults = []
        for robot in unfit.nonzero()[:, 0].tolist():
            own = decision if decision.robots is None else decision.for_robot(robot)
            if (
                self.on_violation == "raise"
                or to_tensor(own.costs[own.index], "costs").isnan().any()
            ):
                subject = "" if decision.robots is None else f" for robot {robot}"
                faults.append(f"No candidate is fit to execute{subject}: {describe_fault(own)}")
        advice = 'The error\'s .decision has the details; on_violation="hold" stands still instead.'
        return "\n".join([*faults, advice]) if faults else None


def _within(problem: Problem, batch: Candidates, limits: tuple[Any, Any] | None) -> Problem:
    """The problem with edits kept to `limits`, each `()`, `(A,)` or `(B, A)`."""
    if limits is None:
        return problem
    given = problem.limited(finite_or_zero(batch.flat).to(problem.max_step.dtype))
    by_robot = given.unflatten(0, (batch.robots or 1, -1))
    low, high = (torch.atleast_2d(to_tensor(end, "limits")).to(given) for end in limits)
    ends = [by_robot.minimum(low[:, None, None]), by_robot.maximum(high[:, None, None])]
    bounds = torch.stack(ends).flatten(1, 2)
    if problem.bounds is not None:
        bounds = bounds.clamp(problem.bounds[0], problem.bounds[1])
    return problem._replace(bounds=bounds)


def _scores(values: object, batch: Candidates) -> Tensor:
    return checked_values(values, batch.leading, batch.flat.device).view(batch.robots or 1, -1)


def _holding(problem: Problem, choice: Choice) -> Tensor:
    """The chosen actions `(B, T, A)`, with the stand-still action for every unfit robot."""
    chosen = finite_or_zero(choice.action).to(problem.max_step.dtype)
    still = problem.decoder_arguments.call(problem.decoder.hold, chosen).detach()
    action = where_rows(choice.unfit, still.to(choice.action.dtype), choice.action)
    if not action.isfinite().all():
        raise InputError("The stand-still action is not finite. Check the origin in the context.")
    return action


def _checked_objectives(objectives: Iterable[Objective]) -> tuple[Objective, ...]:
    example = '[ls.Objective("name", cost)]'
    checked = tuple(objectives) if isinstance(objectives, Iterable) else ()
    if not checked or not all(isinstance(objective, Objective) for objective in checked):
        raise InputError(f"objectives must list at least one Objective, like {example}.")
    names = [objective.name for objective in checked]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two objectives are named {name!r}. Give each its own name.")
    for level, objective in enumerate(checked):
        cost = objective.cost
        if isinstance(cost, Cost) and (reason := cost.check_rank(checked[level + 1 :])):
            raise InputError(f"{objective.label} {reason}. Move it below that objective.")
    guided = [objective.name for objective in checked if objective.guide]
    if len(guided) > MAX_GUIDED_LEVELS:
        raise InputError(
            f"At most {MAX_GUIDED_LEVELS} objectives can guide, but {len(guided)} do. Merge "
            f"some, or pass guide=False to the lowest: {guided[MAX_GUIDED_LEVELS:]}."
        )
    return checked


def _checked_decoder(decoder: object) -> Decoder:
    if decoder is None:
        return Identity()
    if callable(decoder) and not isinstance(decoder, Decoder | type):
        return Function(decoder)
    checked: Decoder = checks.instance(decoder, "decoder", Decoder, "ls.decoders.Deltas()")
    return checked
