"""Steering a policy's samples in physical units, whichever sampler drew them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from lexsteer.adapters.lerobot.units import ActionUnits, physical_observation
from lexsteer.core.arrays import finite_or_zero, where_rows
from lexsteer.core.context import per_robot
from lexsteer.core.decision import Decision
from lexsteer.core.errors import InputError
from lexsteer.sampling import Step, Window
from lexsteer.steerer import Steerer

ContextSource = Mapping[str, Any] | Callable[[dict[str, Any]], Mapping[str, Any]] | None


@dataclass
class Steering:
    """The settings of a steered policy, and what it remembers from one chunk to the next."""

    steerer: Steerer
    preprocessor: Any
    postprocessor: Any
    candidates: int
    context: ContextSource
    window: Window | None
    channels: int  # of the action; further ones are padding
    past_rows: int  # at the start of a sample, and never executed
    frozen_rows: int = 0
    observation: dict[str, Any] = field(default_factory=dict)
    decision: Decision[Tensor] | None = None
    previous_paths: Tensor | None = None  # (B, T, D); NaN for a robot without a plan

    def begin(self, robots: int, device: torch.device) -> "Chunk":
        """Start on the chunk for the current observation."""
        self.decision = None
        context = self.context
        if callable(context):
            context = context(physical_observation(self.preprocessor, self.observation))
        previous = self.previous_paths
        known = None if previous is None or len(previous) != robots else per_robot(previous)
        units = ActionUnits.of(self.postprocessor, robots, self.channels, device)
        return Chunk(self, units, {"previous_path": known, **(context or {})}, self.frozen_rows)

    def starting_noise(
        self, noise: Tensor | None, shape: tuple[int, ...], device: torch.device
    ) -> Tensor:
        """`(B N, T, A)` for `shape` `(B, T, A)`. Noise for B samples starts each robot's first."""
        robots, *chunk = shape
        rows = (robots * self.candidates, *chunk)
        if noise is not None and noise.shape == rows:
            return noise
        drawn = torch.randn(rows, device=device)
        if noise is not None:
            if noise.shape != shape:
                raise InputError(f"noise must have shape {shape} or {rows}: {tuple(noise.shape)}.")
            drawn[:: self.candidates] = noise
        return drawn


@dataclass
class Chunk:
    """The steering of one chunk. Samples are `(B N, T, A)`, normalised and padded."""

    steering: Steering
    units: ActionUnits
    context: Mapping[str, Any]
    frozen_rows: int

    def guide(self, step: Step) -> Tensor:
        """The step's sample after guidance, if the window covers it."""
        window, steerer = self.steering.window, self.steering.steerer
        if window is None or not window.covers(step.number, step.of):
            return step.sample
        before = self.units.physical(self._live(step.sample))
        physical = step._replace(
            sample=before, estimate=self.units.physical(self._live(step.estimate))
        )
        after = window.guide(steerer, physical, self.context, frozen_rows=self.frozen_rows)
        guided = step.sample.clone()
        self._live(guided).add_(self.units.normalised(after - before))
        return guided

    def decide(self, samples: Tensor) -> Tensor:
        """Each robot's sample to execute `(B, T, A)`; float32, so no rounding follows the check."""
        steering, samples = self.steering, samples.float()
        before = self.units.physical(self._live(samples))
        decision = steering.steerer.steer(
            before, context=self.context, frozen_rows=self.frozen_rows
        )
        robots = torch.arange(len(before), device=samples.device)
        steering.decision = decision
        paths = decision.paths[robots, decision.index]
        steering.previous_paths = where_rows(
            decision.held, torch.full_like(paths, torch.nan), paths
        )

        # As an edit of the sample, so that what was not edited stays bit for bit.
        chosen = finite_or_zero(samples.unflatten(0, before.shape[:2])[robots, decision.index])
        live = self._live(chosen)
        live.add_(self.units.normalised(decision.action[:, None] - self.units.physical(live)))
        return chosen

    def _live(self, samples: Tensor) -> Tensor:
        """A view `(B, N, T', A')` of what can be executed: no past rows, and no padding."""
        by_robot: Tensor = samples.unflatten(0, (len(self.units.scale), -1))
        return by_robot[..., self.steering.past_rows :, : self.steering.channels]
