"""LeRobot's two samplers, made to draw many candidates from one encoding of the observation."""

import copy
from functools import partial
from itertools import count
from typing import Any

import torch
from torch import Tensor

from lexsteer.adapters.lerobot.steering import Steering
from lexsteer.adapters.schedulers import HookedScheduler, clipped_range
from lexsteer.draws import noise_for
from lexsteer.sampling import Step


def twin(module: Any) -> Any:
    """A module that shares all weights with `module`, but whose attributes can be replaced."""
    other = copy.copy(module)
    other._modules = dict(module._modules)
    return other


def sample_diffusion(
    model: Any,
    steering: Steering,
    batch_size: int,
    global_cond: Tensor,
    generator: torch.Generator | None = None,
    noise: Tensor | None = None,
) -> Tensor:
    """Stands in for `DiffusionModel.conditional_sample`."""
    chunk = steering.begin(batch_size, global_cond.device, clipped_range(model.noise_scheduler))
    if noise is not None:
        shape = (batch_size, model.config.horizon, steering.channels)
        noise = steering.starting_noise(noise, shape, global_cond.device)
    hooked = twin(model)
    hooked.noise_scheduler = HookedScheduler(model.noise_scheduler, partial(steering.guide, chunk))
    conditions = global_cond.repeat_interleave(steering.candidates, dim=0)

    def sample_all(number: int) -> Tensor:
        start = None if noise is None else noise_for(number, noise)
        sample = type(model).conditional_sample
        samples: Tensor = sample(hooked, len(conditions), conditions, generator, start)
        return samples

    return steering.decide(chunk, sample_all)


def sample_flow(
    model: Any, steering: Steering, *inputs: Any, noise: Tensor | None = None, **options: Any
) -> Tensor:
    """Stands in for `sample_actions` of SmolVLA, pi0 and pi0.5. Their time runs from 1 to 0."""
    tokens, config = inputs[2], model.config
    chunk = steering.begin(len(tokens), tokens.device)
    shape = (len(tokens), config.chunk_size, config.max_action_dim)
    first_noise = steering.starting_noise(noise, shape, tokens.device)
    steps = (
        options.get("num_steps") or getattr(config, "num_inference_steps", None) or config.num_steps
    )

    # Real-time chunking: the previous chunk runs on while this one is computed.
    left_over = options.get("prev_chunk_left_over") if model._rtc_enabled() else None
    if left_over is not None:
        left_over = left_over.expand(len(tokens), -1, -1)
        delay = min(max(int(options.get("inference_delay") or 0), 0), config.chunk_size)
        steering.run_on(chunk, left_over, delay)
        options["prev_chunk_left_over"] = left_over.repeat_interleave(steering.candidates, dim=0)

    prefix: dict[str, Any] = {}
    numbers = count()

    def denoise_step(x_t: Tensor, timestep: Tensor, **encoded: Any) -> Tensor:
        if not prefix:
            prefix.update({k: _repeated(v, steering.candidates) for k, v in encoded.items()})
        velocity: Tensor = type(model).denoise_step(model, x_t=x_t, timestep=timestep, **prefix)
        if steering.window is None:
            return velocity
        number, drift = next(numbers) % steps, velocity.detach()
        following, signal = x_t.detach() - drift / steps, (number + 1) / steps
        step = Step(number, steps, following, following - (1 - signal) * drift, signal)
        # The loop has no hook between steps, so the edit travels in the velocity.
        edit: Tensor = steering.guide(chunk, step) - following
        return velocity.sub(edit, alpha=steps)

    hooked = twin(model)
    hooked.denoise_step = denoise_step

    def sample_all(number: int) -> Tensor:
        prefix.clear()
        start = noise_for(number, first_noise)
        samples: Tensor = type(model).sample_actions(hooked, *inputs, noise=start, **options)
        return samples

    return steering.decide(chunk, sample_all)


def _repeated(encoded: Any, times: int) -> Any:
    """A tensor or a key-value cache, with each robot's part repeated for its candidates."""
    if isinstance(encoded, Tensor):
        return encoded.repeat_interleave(times, dim=0)
    if encoded is not None:
        encoded.batch_repeat_interleave(times)
    return encoded
