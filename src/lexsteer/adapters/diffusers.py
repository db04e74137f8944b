"""Steering for diffusion policies that sample with a diffusers scheduler."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from lexsteer.adapters.base import Adapter, ContextSource
from lexsteer.adapters.schedulers import HookedScheduler, clipped_range
from lexsteer.core import checks
from lexsteer.core.arrays import where_rows
from lexsteer.core.decision import Decision
from lexsteer.core.errors import InputError
from lexsteer.draws import Draws, noise_for
from lexsteer.extras import require_extra
from lexsteer.sampling import Limits, Step, Window
from lexsteer.steerer import Redraw, Steerer, Values

require_extra("diffusers", "diffusers")

from diffusers.schedulers.scheduling_ddim import DDIMScheduler  # noqa: E402
from diffusers.schedulers.scheduling_ddpm import DDPMScheduler  # noqa: E402


class SteeredScheduler(Adapter, HookedScheduler):
    """A diffusers scheduler whose `step` also steers. Make one with `steer_scheduler`.

    Attributes:
        context: Replace it as the robot moves. So too the other arguments of `steer_scheduler`.
        decision: The `Decision` of the sampling run that just ended, or None during one.
    """

    def __init__(
        self,
        scheduler: Any,
        steerer: Steerer,
        *,
        values: Values | None,
        robots: int | None,
        limits: Limits | None,
        **settings: Any,
    ) -> None:
        Adapter.__init__(self, steerer, **settings)
        self.values, self.robots, self.limits = values, robots, limits
        HookedScheduler.__init__(self, scheduler, self._steer)

    def _steer(self, step: Step) -> Tensor:
        self.decision, is_last = None, step.number == step.of - 1
        if self.window is None and not is_last:
            return step.sample
        context = self._read_context()
        sample = self._guided(step, context)
        if is_last:
            sample = _all_fit_to_execute(self._finish(sample, context, None))
        return sample.reshape(step.sample.shape)

    def _guided(self, step: Step, context: Mapping[str, Any]) -> Tensor:
        """The step's sample, with an axis for the robots, after any guidance."""
        sample = self._by_robot(step.sample)
        if self.window is None:
            return sample
        by_robot = step._replace(sample=sample, estimate=self._by_robot(step.estimate))
        return self.window.guide(
            self.steerer, by_robot, context, frozen_rows=self.frozen_rows, limits=self._limits()
        )

    def _finish(
        self, sample: Tensor, context: Mapping[str, Any], redraw: Redraw | None
    ) -> Decision[Tensor]:
        return self._decide(
            sample,
            context,
            frozen_rows=self.frozen_rows,
            values=self.values,
            limits=self._limits(),
            redraw=redraw,
        )

    def _limits(self) -> Limits | None:
        return clipped_range(self.scheduler) if self.limits is None else self.limits

    def _by_robot(self, sample: Tensor) -> Tensor:
        if self.robots is None or sample.ndim == 4:
            return sample
        if len(sample) % self.robots:
            raise InputError(
                f"The sample's {len(sample)} rows do not divide among robots={self.robots}. "
                "Give every robot the same number of candidates, one robot after another."
            )
        return sample.reshape(self.robots, -1, *sample.shape[1:])


def _all_fit_to_execute(decision: Decision[Tensor]) -> Tensor:
    """The candidates, with the chosen action in place of each that must not be executed.

    The caller's loop may execute any row, and often takes the first.
    """
    costs = decision.costs
    is_unfit = costs.isnan().any(-1) | torch.as_tensor(decision.held).to(costs.device)[..., None]
    for level, objective in enumerate(decision.objectives):
        if objective.hard and objective.target is not None:
            is_unfit |= costs[..., level] > objective.target + objective.tolerance
    action = decision.action.unsqueeze(-3).expand_as(decision.candidates)
    return where_rows(is_unfit, action, decision.candidates)


def steer_scheduler(
    scheduler: Any,
    steerer: Steerer,
    *,
    window: Window | None = None,
    context: ContextSource = None,
    values: Values | None = None,
    robots: int | None = None,
    frozen_rows: int = 0,
    limits: Limits | None = None,
) -> SteeredScheduler:
    """A stand-in for a DDPM or DDIM scheduler, so that a sampling loop needs no other change.

    The last `step` returns every candidate, refined; the stand-in's `decision` names the best. It
    takes the place of each candidate that misses a hard objective. If it misses one itself, that
    step raises. If the steerer holds instead, all of that robot's rows are the stand-still action.

    Args:
        scheduler: A `DDPMScheduler` or `DDIMScheduler`, with any prediction type.
        steerer: Its `iterations` refine the finished samples.
        window: Where to guide between steps; None only refines after the last.
        context: A dict, or a function that returns the current one.
        values: As in `Steerer.steer`, like `frozen_rows`.
        robots: B, if the sample's rows are `(B * N, T, A)`, one robot after another.
        limits: `(low, high)` that edits stay within. None is the range that the scheduler clips to.
    """
    if not isinstance(scheduler, DDPMScheduler | DDIMScheduler):
        raise InputError(
            f"{type(scheduler).__name__} cannot be steered. Pass a DDPMScheduler or a "
            "DDIMScheduler; for flow matching, use ls.sample_flow."
        )
    if robots is not None:
        robots = checks.whole_number(robots, "robots", least=1)
    return SteeredScheduler(
        scheduler,
        steerer,
        window=window,
        context=context,
        values=values,
        robots=robots,
        frozen_rows=frozen_rows,
        limits=limits,
    )


def sample_diffusion(
    denoiser: Callable[[Tensor, Tensor], Tensor],
    noise: Tensor,
    steerer: Steerer,
    *,
    scheduler: Any,
    steps: int = 10,
    window: Window | None = None,
    context: ContextSource = None,
    values: Values | None = None,
    frozen_rows: int = 0,
    limits: Limits | None = None,
    generator: torch.Generator | None = None,
) -> Decision[Tensor]:
    """Run a diffusion network's whole sampling loop, guided within `window`, and decide.

    `denoiser(sample, timestep)` returns what `scheduler` is configured to expect. `noise` is
    `(N, T, A)` or `(B, N, T, A)`; the other arguments are those of `steer_scheduler`. If no
    candidate is fit, it draws again, from noise that follows from `noise`.
    """
    steered = steer_scheduler(
        scheduler,
        steerer,
        window=window,
        context=context,
        values=values,
        frozen_rows=frozen_rows,
        limits=limits,
    )
    steps, entries = checks.whole_number(steps, "steps", least=1), steered._read_context()
    guided = HookedScheduler(scheduler, lambda step: steered._guided(step, entries))

    @torch.no_grad()
    def draw(number: int) -> Tensor:
        sample = noise_for(number, noise)
        guided.set_timesteps(steps)
        for timestep in guided.timesteps:
            prediction = denoiser(sample, timestep)
            sample = guided.step(prediction, timestep, sample, generator=generator).prev_sample
        return sample

    draws = Draws(draw)
    return steered._finish(draws.candidates, entries, draws)
