"""Steering for diffusion policies that sample with a diffusers scheduler."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache, wraps
from typing import Any

import torch
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from diffusers.schedulers.scheduling_ddpm import DDPMScheduler
from torch import Tensor

from lexsteer.core import checks
from lexsteer.core.arrays import where_rows
from lexsteer.core.decision import Decision
from lexsteer.core.errors import InputError
from lexsteer.sampling import Step, Window
from lexsteer.steerer import Steerer, Values

ContextSource = Mapping[str, Any] | Callable[[], Mapping[str, Any]] | None


class HookedScheduler:
    """Stands in for a DDPM or DDIM scheduler, and lets `after_step` replace each step's sample."""

    def __init__(self, scheduler: Any, after_step: Callable[[Step], Tensor]) -> None:
        vars(self).update(scheduler=scheduler, after_step=after_step)

    def __getattr__(self, name: str) -> Any:
        if "scheduler" not in vars(self):  # Not yet, while it is being copied.
            raise AttributeError(name)
        return getattr(self.scheduler, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            super().__setattr__(name, value)
        else:
            setattr(self.scheduler, name, value)

    def __len__(self) -> int:
        return len(self.scheduler)

    @property
    def step(self) -> Callable[..., Any]:
        """The scheduler's `step`, with its own signature: pipelines inspect that for `eta`."""
        inner = self.scheduler.step
        signature = _signature_of(type(self.scheduler).step)

        @wraps(inner)
        def step(*args: Any, **kwargs: Any) -> Any:
            call = signature.bind(self.scheduler, *args, **kwargs)
            wants_dict = call.arguments.pop("return_dict", True)
            output = inner(*call.args[1:], **call.kwargs)
            output.prev_sample = self.after_step(
                self._describe(output, int(call.arguments["timestep"]))
            )
            return output if wants_dict else output.to_tuple()

        return step

    def _describe(self, output: Any, timestep: int) -> Step:
        schedule = self.scheduler.timesteps.tolist()
        if timestep not in schedule:
            raise InputError(
                f"Timestep {timestep} is not in the scheduler's timesteps, so the last step "
                "cannot be told. Call set_timesteps, and loop over scheduler.timesteps."
            )
        number, sample = schedule.index(timestep), output.prev_sample
        if number == len(schedule) - 1:
            return Step(number, len(schedule), sample, sample, 1.0)
        signal = float(self.scheduler.alphas_cumprod[schedule[number + 1]].sqrt())
        return Step(number, len(schedule), sample, output.pred_original_sample, signal)


@cache
def _signature_of(method: Any) -> inspect.Signature:
    return inspect.signature(method)


class SteeredScheduler(HookedScheduler):
    """A diffusers scheduler whose `step` also steers. Make one with `steer_scheduler`.

    Attributes:
        context: Read at every step; replace it as the robot moves. So too `frozen_rows`.
        decision: The `Decision` of the sampling run that just ended, or None during one.
    """

    decision: Decision[Tensor] | None

    def __init__(self, scheduler: Any, **settings: Any) -> None:
        super().__init__(scheduler, self._steer)
        vars(self).update(settings, decision=None)

    def _steer(self, step: Step) -> Tensor:
        self.decision = None
        context = self.context() if callable(self.context) else self.context
        sample: Tensor = self._by_robot(step.sample)
        if self.window is not None:
            by_robot = step._replace(sample=sample, estimate=self._by_robot(step.estimate))
            sample = self.window.guide(
                self.steerer, by_robot, context, frozen_rows=self.frozen_rows
            )
        if step.number == step.of - 1:
            self.decision = decision = self.steerer.steer(
                sample, context=context, values=self.values, frozen_rows=self.frozen_rows
            )
            # The caller may execute any row, so a robot that must hold gets no other.
            still = decision.action.unsqueeze(-3).expand_as(sample)
            held = torch.as_tensor(decision.held, device=sample.device)
            sample = where_rows(held, still, decision.candidates)
        return sample.reshape(step.sample.shape)

    def _by_robot(self, sample: Tensor) -> Tensor:
        if self.robots is None or sample.ndim == 4:
            return sample
        if len(sample) % self.robots:
            raise InputError(
                f"The sample's {len(sample)} rows do not divide among robots={self.robots}. "
                "Give every robot the same number of candidates, one robot after another."
            )
        return sample.reshape(self.robots, -1, *sample.shape[1:])


def steer_scheduler(
    scheduler: Any,
    steerer: Steerer,
    *,
    window: Window | None = None,
    context: ContextSource = None,
    values: Values | None = None,
    robots: int | None = None,
    frozen_rows: int = 0,
) -> SteeredScheduler:
    """A stand-in for a DDPM or DDIM scheduler, so that a sampling loop needs no other change.

    The last `step` returns every candidate, refined; the stand-in's `decision` names the one to
    execute. A missed hard objective raises from that step. If the steerer holds instead, all of
    that robot's rows are the stand-still action.

    Args:
        scheduler: A `DDPMScheduler` or `DDIMScheduler`, with any prediction type.
        steerer: Its `iterations` refine the finished samples.
        window: Where to guide between steps; None only refines after the last.
        context: A dict, or a function that returns the current one.
        values: As in `Steerer.steer`, like `frozen_rows`.
        robots: B, if the sample's rows are `(B * N, T, A)`, one robot after another.
    """
    if not isinstance(scheduler, DDPMScheduler | DDIMScheduler):
        raise InputError(
            f"{type(scheduler).__name__} cannot be steered. Pass a DDPMScheduler or a "
            "DDIMScheduler; for flow matching, use ls.sample_flow."
        )
    checks.instance(steerer, "steerer", Steerer, "ls.Steerer(...)")
    checks.instance(window, "window", Window | None, "ls.Window(5)")
    if robots is not None:
        robots = checks.whole_number(robots, "robots", least=1)
    return SteeredScheduler(
        scheduler,
        steerer=steerer,
        window=window,
        context=context,
        values=values,
        robots=robots,
        frozen_rows=frozen_rows,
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
    generator: torch.Generator | None = None,
) -> Decision[Tensor]:
    """Run a diffusion network's whole sampling loop, guided within `window`, and decide.

    `denoiser(sample, timestep)` returns what `scheduler` is configured to expect. `noise` is
    `(N, T, A)` or `(B, N, T, A)`; the other arguments are those of `steer_scheduler`.
    """
    steered = steer_scheduler(
        scheduler, steerer, window=window, context=context, values=values, frozen_rows=frozen_rows
    )
    steered.set_timesteps(checks.whole_number(steps, "steps", least=1))
    sample = noise
    with torch.no_grad():
        for timestep in steered.timesteps:
            prediction = denoiser(sample, timestep)
            sample = steered.step(prediction, timestep, sample, generator=generator).prev_sample
    assert steered.decision is not None
    return steered.decision
