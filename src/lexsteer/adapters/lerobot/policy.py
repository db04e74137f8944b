"""A LeRobot policy that steers, and is otherwise the policy that it was."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.processor import bind_relative_anchor
from lerobot.utils.constants import ACTION, OBS_IMAGES
from torch import Tensor

from lexsteer.adapters.lerobot import samplers
from lexsteer.adapters.lerobot.steering import ContextSource, Steering
from lexsteer.adapters.lerobot.units import check_postprocessor
from lexsteer.core import checks
from lexsteer.core.decision import Decision
from lexsteer.core.errors import InputError
from lexsteer.sampling import Window
from lexsteer.steerer import Steerer

_FLOW_POLICIES = ("smolvla", "pi0", "pi05")


class SteeredPolicy(PreTrainedPolicy):  # type: ignore[misc]
    """What `steer_policy` adds to a policy's own class."""

    config_class = name = "steered"  # LeRobot demands both; each subclass sets the policy's own.
    _steering: Steering
    _restarted: set[int]

    @property
    def decision(self) -> Decision[Tensor] | None:
        """The `Decision` behind the last chunk, in physical units and with a leading B."""
        return self._steering.decision

    @property
    def context(self) -> ContextSource:
        """As given to `steer_policy`. It may be replaced at any time."""
        return self._steering.context

    @context.setter
    def context(self, source: ContextSource) -> None:
        self._steering.context = source

    @property
    def frozen_rows(self) -> int:
        """As given to `steer_policy`. It may be replaced at any time."""
        return self._steering.frozen_rows

    @frozen_rows.setter
    def frozen_rows(self, rows: int) -> None:
        self._steering.frozen_rows = checks.whole_number(rows, "frozen_rows", least=0)

    def warmup(self, batch: dict[str, Any]) -> None:
        """Compile for preprocessed batches like this one, as `Steerer.warmup` does, and reset."""
        steering, steerer = self._steering, self._steering.steerer
        steering.steerer, frozen_rows = steerer.for_warmup(), steering.frozen_rows
        has_rtc = getattr(self.config, "rtc_config", None) is not None
        ask = self.predict_action_chunk if has_rtc else self.select_action
        try:
            for steering.frozen_rows in {frozen_rows, max(frozen_rows, int(has_rtc))}:
                self.reset()
                for _ in range(2):  # Without a previous plan, and with one.
                    ask(dict(batch))
                    self.drop_queued_actions()
        finally:
            steering.steerer, steering.frozen_rows = steerer, frozen_rows
            self.reset()

    def select_action(self, batch: dict[str, Any], **options: Any) -> Any:
        """The policy's own method; a new chunk is steered whenever its queue runs out."""
        self._observe(batch)
        return super().select_action(batch, **options)

    def predict_action_chunk(self, batch: dict[str, Any], **options: Any) -> Any:
        """The policy's own method, giving the chosen candidate."""
        self._observe(batch)
        return super().predict_action_chunk(batch, **options)

    def reset(self, environments: int | Sequence[int] | None = None) -> None:
        """Forget all episodes, or those of some `environments` in a batch.

        The others keep their history, but plan again at the next step, since all share one queue.
        """
        steering = self._steering
        if environments is None:
            super().reset()
            steering.decision = steering.previous_paths = None
            self._restarted = set()
            return
        if hasattr(self, "_memory_queues"):
            raise InputError("A policy with memory can only be reset as a whole. Call reset().")
        if steering.previous_paths is None:
            return
        robots = range(len(steering.previous_paths))
        listed = torch.as_tensor(environments).reshape(-1)
        indices = (listed.nonzero()[:, 0] if listed.dtype == torch.bool else listed).tolist()
        if not set(indices) <= set(robots):
            raise InputError(f"Cannot reset environments {indices}: there are {len(robots)}.")
        if indices:
            steering.previous_paths = steering.previous_paths.clone()
            steering.previous_paths[indices] = torch.nan
            self._restarted.update(indices)
            self.drop_queued_actions()

    def _observe(self, batch: dict[str, Any]) -> None:
        """Keep the batch for the context, and fill restarted environments' history with it."""
        self._steering.observation = batch
        rows, self._restarted = sorted(self._restarted), set()
        for key, history in self._queues.items() if rows else ():
            if key == ACTION:
                continue
            cameras = [batch[name] for name in self.config.image_features]
            latest = torch.stack(cameras, dim=-4) if key == OBS_IMAGES else batch[key]
            for age, old in enumerate(list(history)):
                history[age] = old.clone()
                history[age][rows] = latest[rows]


def steer_policy(
    policy: Any,
    steerer: Steerer,
    *,
    preprocessor: Any,
    postprocessor: Any,
    candidates: int = 16,
    context: ContextSource = None,
    window: Window | None = None,
    frozen_rows: int = 0,
) -> SteeredPolicy:
    """`policy`, now drawing many candidates for each observation, steering them and choosing one.

    The result is an instance of the policy's class that shares its weights; the original is not
    changed. Keep calling the processors around it, as before.

    Args:
        policy: A Diffusion, SmolVLA, pi0 or pi0.5 policy.
        steerer: Its decoder is given actions as they leave the postprocessor: in physical units,
            absolute if they were relative, without padding, and from the present row on.
        preprocessor: The policy's own, from `make_pre_post_processors`, like `postprocessor`.
        candidates: How many to draw for each environment.
        context: A dict, or a function of the observation that returns one. That function gets the
            batch with its normalisation undone; mark what it takes from it with `ls.per_robot`.
            The last chosen path is added as "previous_path".
        window: Where to guide between the sampler's steps; None only refines after the last.
        frozen_rows: As in `Steerer.steer`. Real-time chunking's delay counts by itself.
    """
    _check_supported(policy)
    check_postprocessor(postprocessor)
    is_flow = policy.name in _FLOW_POLICIES
    steering = Steering(
        checks.instance(steerer, "steerer", Steerer, "ls.Steerer(...)"),
        preprocessor,
        postprocessor,
        checks.whole_number(candidates, "candidates", least=1),
        context,
        checks.instance(window, "window", Window | None, "ls.Window(5)"),
        channels=policy.config.action_feature.shape[0],
        past_rows=0 if is_flow else policy.config.n_obs_steps - 1,
    )
    steered = samplers.twin(policy)
    steered.__class__ = _steered_class(policy.__class__)
    steered._steering = steering
    if is_flow:
        steered.model = model = samplers.twin(policy.model)
        model.sample_actions = partial(samplers.sample_flow, model, steering)
    else:
        steered.diffusion = model = samplers.twin(policy.diffusion)
        model.conditional_sample = partial(samplers.sample_diffusion, model, steering)
    steered.frozen_rows = frozen_rows
    steered.reset()
    # Relative actions must keep the anchor that they were checked with until the chunk is used up.
    bind_relative_anchor(steered, preprocessor)
    result: SteeredPolicy = steered.eval()
    return result


@cache
def _steered_class(kind: Any) -> type:
    own = {"config_class": kind.config_class, "name": kind.name}
    return type(kind)(f"Steered{kind.__name__}", (SteeredPolicy, kind), own)  # type: ignore[no-any-return]


def _check_supported(policy: Any) -> None:
    if isinstance(policy, SteeredPolicy):
        raise InputError("This policy is steered already. Pass the original.")
    if not isinstance(policy, PreTrainedPolicy) or policy.name not in (
        "diffusion",
        *_FLOW_POLICIES,
    ):
        raise InputError(
            f"{type(policy).__name__} cannot be steered: the adapter knows Diffusion, SmolVLA, pi0 "
            "and pi0.5. For another policy, draw its chunks yourself and call steerer.steer."
        )
    if getattr(policy.config, "adapt_to_pi_aloha", False):
        raise InputError(
            "adapt_to_pi_aloha changes actions after they are checked, so it cannot be steered. "
            "Draw the chunks yourself and call steerer.steer."
        )
