"""Guidance between a sampler's steps, and a guided sampler for flow-matching networks."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, cast

import torch
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import finite_or_zero, working_dtype
from lexsteer.core.decision import Decision, Refinement
from lexsteer.core.errors import InputError
from lexsteer.draws import Draws, noise_for
from lexsteer.steerer import Steerer, Values

Limits = tuple[Any, Any]
"""`(low, high)` that edits stay within, each a number, `(A,)` or `(B, A)`."""


class Step(NamedTuple):
    """One sampler step that has just been taken."""

    number: int
    of: int
    sample: Tensor
    estimate: Tensor  # of the clean sample
    signal: float  # the weight of the clean sample in `sample`


@dataclass(frozen=True)
class Window:
    """After which sampler steps the sample is edited. `Window()` is after every one.

    Attributes:
        start: The first step, counted from 0 in the order that they run. Negative counts from
            the end, as in a slice.
        stop: One past the last step; None runs to the end.
        iterations: Refinement iterations after each of those steps.
        on: "estimate" scores the sampler's estimate of the clean sample, and moves the noisy
            sample by the matching share of the edit. "sample" scores and edits the noisy sample
            itself, as the paper does.
        observer: Called with the step's number and its `Refinement`, to watch the guidance.
    """

    start: int = 0
    stop: int | None = None
    _: KW_ONLY
    iterations: int = 1
    on: Literal["estimate", "sample"] = "estimate"
    observer: Callable[[int, Refinement[Tensor]], object] | None = None

    def __post_init__(self) -> None:
        checks.row_range(slice(self.start, self.stop), "A window's start and stop")
        checks.whole_number(self.iterations, "A window's iterations", least=1)
        checks.one_of(self.on, "A window's `on`", ("estimate", "sample"))

    def covers(self, step: int, steps: int) -> bool:
        """Whether the sample is edited after `step`, in a sampler of `steps` steps."""
        covered = range(steps)[self.start : self.stop]
        if not covered:
            raise InputError(
                f"Window({self.start}, {self.stop}) covers none of the sampler's {steps} steps. "
                "Choose steps within that range, or pass window=None."
            )
        return step in covered

    def guide(
        self,
        steerer: Steerer,
        step: Step,
        context: Mapping[str, Any] | None,
        *,
        frozen_rows: int = 0,
        limits: Limits | None = None,
    ) -> Tensor:
        """The sample `(..., N, T, A)` of `step`, edited if this window covers that step."""
        sample = step.sample
        if not self.covers(step.number, step.of):
            return sample
        scored, share = (step.estimate, step.signal) if self.on == "estimate" else (sample, 1.0)
        scored = scored.to(working_dtype(scored.dtype))
        is_last = step.number == step.of - 1
        refinement = steerer.refine(
            scored,
            context=context,
            iterations=self.iterations,
            frozen_rows=frozen_rows,
            limits=limits if self.on == "estimate" or is_last else None,  # Noise has no limits.
        )
        if self.observer is not None:
            self.observer(step.number, refinement)
        # The action limits are for finished actions: clipping is no part of the edit.
        edit = finite_or_zero(cast(Tensor, refinement.edits))
        # A finished sample takes the refined numbers themselves, as a sum could round past a limit.
        moved = refinement.candidates if is_last else sample + share * edit
        return torch.where(edit == 0, sample, moved.to(sample.dtype))


def sample_flow(
    velocity: Callable[[Tensor, float], Tensor],
    noise: Tensor,
    steerer: Steerer,
    *,
    noise_at: Literal[0, 1],
    steps: int = 10,
    window: Window | None = None,
    context: Mapping[str, Any] | None = None,
    values: Values | None = None,
    frozen_rows: int = 0,
    limits: Limits | None = None,
) -> Decision[Tensor]:
    """Integrate a flow with Euler steps, guide it within `window`, then refine and select.

    If no candidate is fit, it draws again, from noise that follows from `noise`.

    Args:
        velocity: The network, from a sample like `noise` and a time in [0, 1] to d sample / d time.
        noise: `(N, T, A)`, or `(B, N, T, A)` for B robots.
        steerer: Its `iterations` refine the finished samples.
        noise_at: The time at which the sample is pure noise: 0 in most flow-matching code, 1 in
            pi0 and SmolVLA. There is no default, because the wrong one fails silently.
        steps: The number of equal Euler steps.
        window: Where to guide between steps; None only refines after the last.
        context: As in `Steerer.steer`, like `values`, `frozen_rows` and `limits`.
    """
    steps = checks.whole_number(steps, "steps", least=1)
    checks.instance(noise, "noise", Tensor, "torch.randn(N, T, A)")
    checks.instance(window, "window", Window | None, "ls.Window(5)")
    if noise_at not in (0, 1):
        raise InputError(f"noise_at must be 0 or 1, the time of pure noise, but is {noise_at!r}.")
    direction = 1 - 2 * noise_at

    @torch.no_grad()
    def draw(number: int) -> Tensor:
        sample = noise_for(number, noise)
        for step in range(steps):
            drift = velocity(sample, noise_at + direction * step / steps)
            if not isinstance(drift, Tensor) or drift.shape != sample.shape:
                raise InputError(
                    f"velocity must return a tensor of the sample's shape {tuple(sample.shape)}, "
                    f"but returned {getattr(drift, 'shape', type(drift).__name__)}."
                )
            sample = sample + direction / steps * drift
            if window is not None:
                signal = (step + 1) / steps
                estimate = sample + direction * (1 - signal) * drift
                taken = Step(step, steps, sample, estimate, signal)
                sample = window.guide(
                    steerer, taken, context, frozen_rows=frozen_rows, limits=limits
                )
        return sample

    draws = Draws(draw)
    return steerer.steer(
        draws.candidates,
        context=context,
        values=values,
        frozen_rows=frozen_rows,
        limits=limits,
        redraw=draws,
    )
