"""A LeRobot policy that steers, and is otherwise the policy that it was."""

import inspect
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import torch
from lerobot.policies.pretrained import PreTrainedPolicy
from lerobot.utils.constants import ACTION, OBS_IMAGES

from lexsteer.adapters.base import ContextSource, forwarded
from lexsteer.adapters.lerobot import samplers
from lexsteer.adapters.lerobot.observations import Observations
from lexsteer.adapters.lerobot.steering import Steering
from lexsteer.adapters.lerobot.units import check_postprocessor
from lexsteer.core.errors import InputError
from lexsteer.sampling import Limits, Window
from lexsteer.steerer import Steerer

_FLOW_POLICIES = ("smolvla", "pi0", "pi05")
# The methods between a caller and the sampler, or its queue.
_ON_THE_WAY = (
    "select_action",
    "predict_action_chunk",
    "_get_action_chunk",
    "generate_actions",
    "reset",
    "count_queued_actions",
    "drop_queued_actions",
)


class SteeredPolicy(PreTrainedPolicy):  # type: ignore[misc]
    """What `steer_policy` adds to a policy's own class.

    `steerer`, `candidates`, `context`, `window`, `frozen_rows` and `limits` are as given to
    `steer_policy`, and may be replaced at any time.

    Attributes:
        decision: The `Decision` behind the last chunk, in physical units and with a leading B.
    """

    config_class = name = "steered"  # LeRobot demands both; each subclass sets the policy's own.
    _steering: Steering
    _restarted: set[int]

    steerer = forwarded("_steering", "steerer")
    candidates = forwarded("_steering", "candidates")
    context = forwarded("_steering", "context")
    window = forwarded("_steering", "window")
    frozen_rows = forwarded("_steering", "frozen_rows")
    limits = forwarded("_steering", "limits")
    decision = forwarded("_steering", "decision")

    def warmup(self, batch: dict[str, Any]) -> None:
        """Prepare for the first step on a preprocessed batch, as `Steerer.warmup` does; reset."""
        uses_rtc = getattr(getattr(self.config, "rtc_config", None), "enabled", False)
        try:
            with self._steering._warming_up():
                self.reset()
                (self.predict_action_chunk if uses_rtc else self.select_action)(dict(batch))
        finally:
            self.reset()

    def select_action(self, batch: dict[str, Any], **options: Any) -> Any:
        """The policy's own method. It plans early if its queue would miss a hard objective."""
        return self._select_action(batch, options)

    def predict_action_chunk(self, batch: dict[str, Any], **options: Any) -> Any:
        """The policy's own method, giving the chosen candidate."""
        return self._predict_action_chunk(batch, options)

    # LeRobot may wrap the two above in `torch.compile`, which must not trace the steerer. It would
    # strip this decorator from the function that it is given, so it sits one call further in.
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _select_action(self, batch: dict[str, Any], options: dict[str, Any]) -> Any:
        steering = self._steering
        self._observe(batch)
        if (queued := self.count_queued_actions()) and not steering.may_run_on(queued):
            self.drop_queued_actions()
        plans, steering.is_selecting = not self.count_queued_actions(), True
        try:
            action = super().select_action(batch, **options)
        finally:
            steering.is_selecting = False
        if not plans:
            return steering.for_postprocessor(action)
        steering.enqueue(1 + self.count_queued_actions())
        return action

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def _predict_action_chunk(self, batch: dict[str, Any], options: dict[str, Any]) -> Any:
        # `select_action` has seen this step, and passes its own batch.
        if not self._steering.is_selecting:
            self._observe(batch)
        return super().predict_action_chunk(batch, **options)

    def reset(self, environments: int | Sequence[int] | None = None) -> None:
        """Forget all episodes, or those of some `environments` in a batch.

        The others keep their history, but plan again at the next step, since all share one queue.
        """
        steering = self._steering
        if environments is None:
            super().reset()
            steering.reset()
            self._restarted = set()
            return
        if hasattr(self, "_memory_queues"):
            raise InputError("A policy with memory can only be reset as a whole. Call reset().")
        if steering.robots is None:
            return
        robots = range(steering.robots)
        listed = torch.as_tensor(environments).reshape(-1)
        indices = (listed.nonzero()[:, 0] if listed.dtype == torch.bool else listed).tolist()
        if not set(indices) <= set(robots):
            raise InputError(f"Cannot reset environments {indices}: there are {len(robots)}.")
        if indices:
            steering.restart(indices, self.count_queued_actions())
            self._restarted.update(indices)
            self.drop_queued_actions()

    def _observe(self, batch: dict[str, Any]) -> None:
        """Keep the batch for the context, and fill restarted environments' history with it."""
        self._steering.observe(batch)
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
    limits: Limits | None = None,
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
            latest frame of the batch with its normalisation undone; mark what it takes from it
            with `ls.per_robot`. The last chosen path is added as "previous_path". With a hard
            objective it is read at every step, to check the queued actions again.
        window: Where to guide between the sampler's steps; None only refines after the last.
        frozen_rows: As in `Steerer.steer`. Real-time chunking's delay counts by itself.
        limits: `(low, high)` in physical units, that edits stay within. None is the range that a
            diffusion policy's scheduler clips to.
    """
    _check_supported(policy)
    check_postprocessor(postprocessor)
    is_flow = policy.name in _FLOW_POLICIES
    steering = Steering(
        steerer,
        context,
        Observations(preprocessor, policy.config.input_features),
        postprocessor,
        candidates=candidates,
        window=window,
        frozen_rows=frozen_rows,
        limits=limits,
        channels=policy.config.action_feature.shape[0],
        past_rows=0 if is_flow else policy.config.n_obs_steps - 1,
    )
    steered = _own_twin(policy)
    steered.__class__ = _steered_class(policy.__class__)
    steered._steering = steering
    if is_flow:
        steered.model = model = _own_twin(policy.model)
        model.sample_actions = partial(samplers.sample_flow, model, steering)
    else:
        steered.diffusion = model = _own_twin(policy.diffusion)
        model.conditional_sample = partial(samplers.sample_diffusion, model, steering)
    steered.reset()
    result: SteeredPolicy = steered.eval()
    return result


def _own_twin(module: Any) -> Any:
    """A twin whose methods all act on the twin.

    `use_torch_compile` sets a wrapper on the instance. It is bound to the original, and so would
    run that one unsteered.
    """
    other = samplers.twin(module)
    for name in vars(module).keys() & _ON_THE_WAY:
        method = inspect.unwrap(getattr(type(module), name))
        replacement = inspect.unwrap(vars(other).pop(name))
        if inspect.unwrap(getattr(replacement, "__func__", replacement)) is not method:
            raise InputError(
                f"The policy's {name} was replaced with code that would not be steered. Steer the "
                f"policy first, and then replace {name} on the result."
            )
    return other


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
