"""Running the refinement: eagerly or compiled, and within a time budget."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lexsteer.engine.arrays import constant
from lexsteer.engine.budget import Deadline, Pace
from lexsteer.engine.cascade import Choice, choose
from lexsteer.engine.compiled.compiler import Compiler
from lexsteer.engine.errors import CostError
from lexsteer.engine.gradients import needs_vjp
from lexsteer.engine.problem import Problem
from lexsteer.engine.refinement import Refined, refine
from lexsteer.engine.rules.rule import Rule


class Selection(NamedTuple):
    """How to choose after refining."""

    robots: int
    values: Tensor | None  # (B, N)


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

    def run(
        self,
        problem: Problem,
        rule: Rule,
        candidates: Tensor,
        allowance: Allowance,
        selection: Selection | None,
    ) -> tuple[Refined, Choice | None, Spent]:
        """The refined `candidates` `(M, T, A)`, the choice if asked for, and what was spent."""
        wanted = allowance.iterations if problem.order.guided else 0

        def arguments(iterations: int, **changes: Any) -> tuple[Any, ...]:
            # As a tensor, so that a new number needs no recompile.
            count = constant("iterations", iterations, torch.long, torch.device("cpu"))
            return (
                problem._replace(**changes),
                rule,
                candidates,
                count if wanted else None,
                selection,
            )

        def eager() -> tuple[Refined, Choice | None, Tensor]:
            try:
                return _refine_and_choose(*arguments(wanted, deadline=allowance.deadline))
            except CostError as error:
                if not needs_vjp(error):
                    raise
            return _refine_and_choose(*arguments(wanted, deadline=allowance.deadline, use_vjp=True))

        if self.compiler is None:
            refined, choice, used = eager()
            is_late = allowance.deadline is not None and allowance.deadline.has_refused
            return refined, choice, Spent(int(used), is_late)
        kind, began = (candidates.shape, selection is None, wanted > 0), time.perf_counter()
        paced = (
            wanted
            if allowance.seconds is None
            else self._pace.iterations(kind, allowance.seconds, wanted)
        )
        refined, choice, used = self.compiler.run(
            _refine_and_choose,
            arguments(paced, use_vjp=True),
            candidates.device,
            eager,
            selection is None,
        )
        self._pace.observe(kind, count := int(used), time.perf_counter() - began)
        return refined, choice, Spent(count, count == paced < wanted)


def _refine_and_choose(
    problem: Problem,
    rule: Rule,
    candidates: Tensor,
    iterations: Tensor | None,
    selection: Selection | None,
) -> tuple[Refined, Choice | None, Tensor]:
    refined, used = refine(problem, rule, candidates, iterations)
    if selection is None:
        return refined, None, used
    return refined, choose(problem.order, refined, *selection, rule.checks_order), used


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
