"""Steering for diffusion policies that sample with a diffusers scheduler."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import torch
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from diffusers.schedulers.scheduling_ddpm import DDPMScheduler
from torch import Tensor

from lexsteer.engine import checks
from lexsteer.engine.arrays import where_rows
from lexsteer.engine.decision import Decision
from lexsteer.engine.errors import InputError
from lexsteer.engine.sampling import Window
from lexsteer.engine.steerer import Steerer, Values

ContextSource = Mapping[str, Any] | Callable[[], Mapping[str, Any]] | None


class SteeredScheduler:
    """A diffusers scheduler whose `step` also steers. Make one with `steer_scheduler`.

    Attributes:
        context: Read at every step; replace it as the robot moves.
        decision: The `Decision` of the sampling run that just ended, or None during one.
    """

    _OWN = ("scheduler", "steerer", "window", "context", "values", "robots", "decision")

    def __init__(
        self,
        scheduler: Any,
        steerer: Steerer,
        window: Window | None,
        context: ContextSource,
        values: Values | None,
        robots: int | None,
    ) -> None:
        self.scheduler, self.steerer, self.window = scheduler, steerer, window
        self.context, self.values, self.robots = context, values, robots
        self.decision: Decision[Tensor] | None = None

    def __getattr__(self, name: str) -> Any:
        if name in self._OWN:  # Not yet set, as while copying.
            raise AttributeError(name)
        return getattr(self.scheduler, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._OWN:
            super().__setattr__(name, value)
        else:
            setattr(self.scheduler, name, value)

    def __len__(self) -> int:
        return len(self.scheduler)

    @property
    def step(self) -> Callable[..., Any]:
        """The scheduler's `step`, with its own signature: pipelines inspect that for `eta`."""
        inner = self.scheduler.step

        @wraps(inner)
        def step(*args: Any, **kwargs: Any) -> Any:
            call = inspect.signature(inner).bind(*args, **kwargs)
            wants_dict = call.arguments.pop("return_dict", True)
            output = inner(*call.args, **call.kwargs)
            output.prev_sample = self._steered(output, call.arguments["timestep"])
            return output if wants_dict else output.to_tuple()

        return step

    def _steered(self, output: Any, timestep: Tensor | int) -> Tensor:
        self.decision = None
        schedule = self.scheduler.timesteps.tolist()
        if int(timestep) not in schedule:
            raise InputError(
                f"Timestep {int(timestep)} is not in the scheduler's timesteps, so the last step "
                "cannot be told. Call set_timesteps, and loop over scheduler.timesteps."
            )
        step = schedule.index(int(timestep))
        is_last = step == len(schedule) - 1
        context = self.context() if callable(self.context) else self.context
        sample = self._by_robot(output.prev_sample)
        if self.window is not None and self.window.covers(step, len(schedule)):
            estimate = sample if is_last else self._by_robot(output.pred_original_sample)
            signal = (
                1.0 if is_last else float(self.scheduler.alphas_cumprod[schedule[step + 1]].sqrt())
            )
            sample = self.window.guide(self.steerer, step, sample, estimate, signal, context)
        if is_last:
            self.decision = decision = self.steerer.steer(
                sample, context=context, values=self.values
            )
            # The caller may execute any row, so a robot that must hold gets no other.
            still = decision.action.unsqueeze(-3).expand_as(sample)
            held = torch.as_tensor(decision.held, device=sample.device)
            sample = where_rows(held, still, decision.candidates)
        return sample.reshape(output.prev_sample.shape)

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
        values: As in `Steerer.steer`.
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
    return SteeredScheduler(scheduler, steerer, window, context, values, robots)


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
    generator: torch.Generator | None = None,
) -> Decision[Tensor]:
    """Run a diffusion network's whole sampling loop, guided within `window`, and decide.

    `denoiser(sample, timestep)` returns what `scheduler` is configured to expect. `noise` is
    `(N, T, A)` or `(B, N, T, A)`; the other arguments are those of `steer_scheduler`.
    """
    steered = steer_scheduler(scheduler, steerer, window=window, context=context, values=values)
    steered.set_timesteps(checks.whole_number(steps, "steps", least=1))
    sample = noise
    with torch.no_grad():
        for timestep in steered.timesteps:
            prediction = denoiser(sample, timestep)
            sample = steered.step(prediction, timestep, sample, generator=generator).prev_sample
    assert steered.decision is not None
    return steered.decision
