"""What adapters need of a DDPM or DDIM scheduler. It works without importing diffusers."""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from torch import Tensor

from lexsteer.adapters.base import StandIn
from lexsteer.core.errors import InputError
from lexsteer.sampling import Step


def clipped_range(scheduler: Any) -> tuple[float, float] | None:
    """The range that the scheduler keeps finished samples in, or None if it does not clip."""
    config = scheduler.config
    if getattr(config, "thresholding", False):
        return -1.0, 1.0  # It divides by the threshold that it clips to.
    if getattr(config, "clip_sample", False):
        reach = float(getattr(config, "clip_sample_range", 1.0))
        return -reach, reach
    return None


class HookedScheduler(StandIn):
    """Stands in for a DDPM or DDIM scheduler, and lets `after_step` replace each step's sample."""

    _STANDS_FOR = "scheduler"

    def __init__(self, scheduler: Any, after_step: Callable[[Step], Tensor]) -> None:
        self.after_step = after_step
        self.scheduler = scheduler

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
