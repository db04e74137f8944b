"""Steering a policy's samples in physical units, whichever sampler drew them."""

from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from lerobot.utils.constants import OBS_STATE
from torch import Tensor

from lexsteer.adapters.base import Adapter, ContextSource, chosen
from lexsteer.adapters.lerobot.delay import rows_that_run
from lexsteer.adapters.lerobot.fixed_channels import as_executed
from lexsteer.adapters.lerobot.observations import Observations
from lexsteer.adapters.lerobot.units import ActionUnits, relative_step
from lexsteer.adapters.queued import QueuedChunk, has_hard_objective
from lexsteer.adapters.under_way import PlanUnderWay
from lexsteer.core import checks
from lexsteer.core.arrays import finite_or_zero
from lexsteer.core.errors import InputError
from lexsteer.draws import Draws
from lexsteer.sampling import Limits, Step, Window
from lexsteer.steerer import Steerer

_CHUNKS_KEPT = 4  # LeRobot may discard a chunk that comes late, and run on with an older one.


@dataclass
class Chunk:
    """What is known about a chunk before it is sampled."""

    context: Mapping[str, Any]  # as the user gave it
    previous: Tensor | None
    meant: ActionUnits  # what the policy's samples stand for
    sent: ActionUnits  # what the postprocessor makes of them; its anchor may be older
    clipped: tuple[float, float] | None  # the scheduler's range
    limits: Limits | None
    frozen_rows: int
    running: Tensor | None = None  # (B, K, A), physical: what runs until this chunk is ready
    left_over: Tensor | None = None  # the first of those rows, as the caller gave them


class Steering(Adapter):
    """The settings of a steered policy, and what it remembers from one step to the next.

    Samples are `(B N, T, A)`, normalised and padded.

    Attributes:
        channels: Of the action; further ones are padding.
        past_rows: At the start of a sample, and never executed.
        is_selecting: Whether `select_action` asks, which executes each chunk from its first row.
    """

    def __init__(
        self,
        steerer: Steerer,
        context: ContextSource,
        observations: Observations,
        postprocessor: Any,
        *,
        candidates: int,
        window: Window | None,
        frozen_rows: int,
        limits: Limits | None,
        channels: int,
        past_rows: int,
    ) -> None:
        super().__init__(steerer, context, frozen_rows=frozen_rows, window=window)
        self.candidates = checks.whole_number(candidates, "candidates", least=1)
        self.limits, self.channels, self.past_rows = limits, channels, past_rows
        self._observations, self._postprocessor = observations, postprocessor
        self._relative = relative_step(postprocessor)
        self._batch: Mapping[str, Any] = {}
        self.is_selecting = False
        self._context: dict[str, Any] | None = None  # for that batch, once it has been read
        self.reset()

    def reset(self) -> None:
        """Forget every episode."""
        self.decision = self._previous = None
        self._latest: Chunk | None = None
        self._queued: tuple[QueuedChunk, ActionUnits] | None = None
        self._under_way: PlanUnderWay | None = None
        self._given_out: deque[Tensor] = deque(maxlen=_CHUNKS_KEPT)

    @property
    def robots(self) -> int | None:
        """B of the last chunk that was begun, or None."""
        return None if self._latest is None else len(self._latest.sent.scale)

    def restart(self, robots: list[int], queued: int) -> None:
        """Forget the plans of some `robots`, while all drop their `queued` rows."""
        self._cut_short(queued, robots)
        self._under_way = None

    def observe(self, batch: Mapping[str, Any]) -> None:
        """Take this step's preprocessed batch."""
        self._batch, self._context = dict(batch), None

    def begin(
        self, robots: int, device: torch.device, clipped: tuple[float, float] | None = None
    ) -> Chunk:
        """Start on the chunk for the current observation. The sampler clips to `clipped`."""
        self.decision = None
        checks.whole_number(self.candidates, "candidates", least=1)
        meant = sent = ActionUnits.of(self._postprocessor, robots, self.channels, device)
        if self._relative is not None:
            state = self._observations.physical({OBS_STATE: self._batch[OBS_STATE]})[OBS_STATE]
            meant = sent.anchored_at(state, self._relative)
        limits = meant.limits(clipped, self.limits)
        previous = self._previous if self.robots == robots else None
        context = self._current_context()
        chunk = Chunk(context, previous, meant, sent, clipped, limits, self.frozen_rows)
        if self._under_way is not None and self.robots == robots and not self.is_selecting:
            rows = self._under_way.next_rows(self._with_previous(context, robots), self.frozen_rows)
            chunk.running = None if rows is None else torch.from_numpy(rows).to(sent.scale)
        self._latest = chunk
        return chunk

    def run_on(self, chunk: Chunk, left_over: Tensor, delay: int) -> None:
        """Begin `chunk` with the rows that run meanwhile, from `left_over` `(B, L, A)`."""
        if delay and left_over.shape[1]:
            left_over = left_over[..., : self.channels].to(chunk.sent.scale)
            physical = chunk.sent.physical(left_over[:, None])[:, 0]
            count, chunk.running = rows_that_run(physical, delay, self._given_out, chunk.sent.scale)
            chunk.left_over = left_over[:, :count]
            chunk.frozen_rows = max(chunk.frozen_rows, count)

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

    def guide(self, chunk: Chunk, step: Step) -> Tensor:
        """The step's sample after guidance, if the window covers it."""
        if self.window is None or not self.window.covers(step.number, step.of):
            return step.sample
        before = self._physical(chunk, step.sample)
        after = self.window.guide(
            self.steerer,
            step._replace(sample=before, estimate=self._physical(chunk, step.estimate)),
            self._with_previous(chunk.context, len(before)),
            frozen_rows=chunk.frozen_rows,
            limits=chunk.limits,
        )
        guided = step.sample.clone()
        self._live(guided, len(before)).add_(chunk.meant.normalised(after - before))
        return guided

    def decide(self, chunk: Chunk, sample_all: Callable[[int], Tensor]) -> Tensor:
        """Each robot's sample to execute `(B, T, A)`; float32, so no rounding follows the check.

        `sample_all` runs the sampler. It gets the draw's number, from 0.
        """
        sent, sampled = chunk.sent, []

        def draw(number: int) -> Tensor:
            samples = sample_all(number).detach().float()
            sampled.append(samples.unflatten(0, (len(sent.scale), -1)))
            return self._physical(chunk, samples)

        draws, context = Draws(draw), self._with_previous(chunk.context, len(sent.scale))
        decision = self._decide(
            draws.candidates,
            context,
            frozen_rows=chunk.frozen_rows,
            limits=chunk.limits,
            redraw=draws,
        )
        self.decision = None  # Until it is known to be what will be executed.
        self.decision = decision = as_executed(decision, self.steerer, sent, context)
        self._given_out.appendleft(decision.action)
        self._under_way = None
        if self.frozen_rows and not self.is_selecting:
            self._under_way = PlanUnderWay(self.steerer.decoder, decision, context)

        # As an edit of the sample, so that what was not edited stays bit for bit.
        sample = finite_or_zero(chosen(decision, draws.latest(sampled)))
        live, action = self._live(sample, len(sample)), decision.action[:, None]
        if chunk.left_over is not None:
            live[:, 0, : chunk.left_over.shape[1]] = chunk.left_over
        live.add_(sent.normalised(action - sent.physical(live)))
        if chunk.clipped is not None:  # That sum may round past the range.
            low, high = (sent.offset + sent.scale * end for end in chunk.clipped)
            is_within = (low <= action) & (action <= high)
            live.copy_(torch.where(is_within, live.clamp(*chunk.clipped), live))
        return sample

    def enqueue(self, rows: int) -> None:
        """Note that the first `rows` of the chunk that was just decided are executed one by one."""
        chunk = self._latest
        assert chunk is not None
        assert self.decision is not None
        planned = (self.decision, chunk.context, chunk.previous, rows)
        self._queued = QueuedChunk(*planned, self.steerer.decoder.anchors), chunk.sent
        if self._is_warming_up:
            self._queued[0].warm_up(self.steerer)

    def may_run_on(self, queued: int) -> bool:
        """Whether the last `queued` rows still meet the hard objectives, in the current context."""
        if self._queued is None:
            return False
        if not has_hard_objective(self.steerer):
            return True
        plan = self._queued[0]
        missed = plan.misses(self.steerer, self._current_context(), plan.rows - queued)
        if missed.any():
            self._cut_short(queued, torch.from_numpy(missed))
        return not missed.any()

    def for_postprocessor(self, action: Tensor) -> Tensor:
        """A queued `action` `(B, A)`, relative to the anchor that the postprocessor adds now."""
        if self._relative is None or self._queued is None:
            return action
        then = self._queued[1]
        now = ActionUnits.of(self._postprocessor, len(action), self.channels, action.device)
        return action + then.normalised(then.offset - now.offset)[:, 0, 0]

    def _current_context(self) -> dict[str, Any]:
        if self._context is None:
            seen = self._observations.present(self._batch) if callable(self.context) else None
            self._context = self._read_context(seen)
        return self._context

    def _physical(self, chunk: Chunk, samples: Tensor) -> Tensor:
        """The actions `(B, N, T', A')` that the robot would execute for `samples`."""
        actions = chunk.meant.physical(self._live(samples, len(chunk.meant.scale)))
        if chunk.running is not None:
            actions[:, :, : chunk.running.shape[1]] = chunk.running[:, None]
        return actions

    def _live(self, samples: Tensor, robots: int) -> Tensor:
        """A view `(B, N, T', A')` of what can be executed: no past rows, and no padding."""
        by_robot: Tensor = samples.unflatten(0, (robots, -1))
        return by_robot[..., self.past_rows :, : self.channels]
