"""Running the refinement: eagerly or compiled, and within a time budget."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lexsteer.core.arrays import constant
from lexsteer.core.budget import Deadline, Pace
from lexsteer.core.cascade import Choice, choose
from lexsteer.core.compiled import blocks
from lexsteer.core.compiled.compiler import Compiler
from lexsteer.core.errors import CostError
from lexsteer.core.gradients import needs_vjp
from lexsteer.core.problem import Problem
from lexsteer.core.refinement import Refined, refine
from lexsteer.core.rules.rule import Rule

_Result = tuple[Refined, Choice | None, Tensor]  # The last is how many iterations were used.


class Job(NamedTuple):
    """One call's work."""

    problem: Problem
    rule: Rule
    candidates: Tensor  # (M, T, A)
    robots: int = 1
    selects: bool = False
    values: Tensor | None = None  # (B, N)

    def changed(self, **fields: Any) -> "Job":
        """The same, with other `fields` in its problem."""
        return self._replace(problem=self.problem._replace(**fields))

    def choose(self, refined: Refined) -> Choice | None:
        """The cascade's choice, if this job selects."""
        if not self.selects:
            return None
        return choose(self.problem.order, refined, self.robots, self.values, self.rule.checks_order)


class Allowance(NamedTuple):
    """The most that one call may spend."""

    iterations: int
    seconds: float | None
    deadline: Deadline | None

    @classmethod
    def from_now(cls, iterations: int, seconds: float | None) -> "Allowance":
        """Start the clock."""
        return cls(iterations, seconds, None if seconds is None else Deadline(seconds))


class Spent(NamedTuple):
    """What a call used of its allowance."""

    iterations: int
    was_cut_short: bool  # by the time budget


class Executor:
    """Keeps the compiled code and its timings. Neither decides what a given iteration does."""

    def __init__(self, *, compile: bool) -> None:
        self.compiler = Compiler() if compile else None
        self._pace = Pace()

    def run(self, job: Job, allowance: Allowance) -> tuple[Refined, Choice | None, Spent]:
        """The refined candidates, the choice if the job asks for one, and what was spent."""
        wanted = allowance.iterations if job.problem.order.guided else 0
        if self.compiler is None or self.compiler.failed:
            refined, choice, used = _eagerly(job, wanted, allowance.deadline)
            is_late = allowance.deadline is not None and allowance.deadline.has_refused
            return refined, choice, Spent(int(used), is_late)
        kind, began = (job.candidates.shape, job.selects, wanted > 0), time.perf_counter()
        paced = wanted
        if allowance.seconds is not None:
            paced = self._pace.iterations(kind, allowance.seconds, wanted) if wanted else 0
        refined, choice, used = _compiled(self.compiler, job, paced)
        self._pace.observe(kind, count := int(used), time.perf_counter() - began)
        return refined, choice, Spent(count, count == paced < wanted)


def _eagerly(job: Job, iterations: int, deadline: Deadline | None = None) -> _Result:
    try:
        return _refine_and_choose(job.changed(deadline=deadline), _count(iterations))
    except CostError as error:
        if not needs_vjp(error):
            raise
    return _refine_and_choose(job.changed(deadline=deadline, use_vjp=True), _count(iterations))


def _compiled(compiler: Compiler, job: Job, iterations: int) -> _Result:
    def run(part: Job) -> _Result:
        return compiler.run(
            _refine_and_choose,
            (part.changed(use_vjp=True), _count(iterations)),
            part.candidates.device,
            partial(_eagerly, part, iterations),
            part.selects,
        )

    rows = blocks.split(job.candidates, job.robots)
    if not rows:
        return run(job)
    parts, _, used = zip(
        *[run(Job(job.problem.of_rows(own), job.rule, job.candidates[own])) for own in rows],
        strict=True,
    )
    refined = blocks.merge(rows, parts)
    return refined, job.choose(refined), max(used)


def _count(iterations: int) -> Tensor | None:
    """As a tensor, so that a new number needs no recompile."""
    cpu = torch.device("cpu")
    return constant("iterations", iterations, torch.long, cpu) if iterations else None


def _refine_and_choose(job: Job, iterations: Tensor | None) -> _Result:
    refined, used = refine(job.problem, job.rule, job.candidates, iterations)
    return refined, job.choose(refined), used


@contextmanager
def own_modes(candidates: object) -> Iterator[None]:
    """Leave the caller's `inference_mode` and autocast, which would break or blur the gradients."""
    device = candidates.device.type if isinstance(candidates, Tensor) else "cpu"
    autocast = torch.is_autocast_enabled(device)
    with (
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast(device, enabled=False) if autocast else nullcontext(),
    ):
        yield
