"""Steering for remote policies with openpi's `infer`. Only finished chunks can be steered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexsteer.adapters.base import Adapter, StandIn
from lexsteer.adapters.queued import QueuedChunk
from lexsteer.adapters.under_way import PlanUnderWay
from lexsteer.core import checks
from lexsteer.core.arrays import to_numpy, to_tensor
from lexsteer.core.decision import Decision
from lexsteer.core.errors import InputError
from lexsteer.draws import Draws
from lexsteer.steerer import Steerer

MAX_CANDIDATES = 256
RESET_KEY = "steering/reset"
"""An observation in which this is true begins a new episode. It is not passed on."""

Source = str | tuple[str, Sequence[int]]
"""An observation's key, or a key and the indices to take from its last axis."""


class SteeredClient(Adapter, StandIn):
    """A client whose `infer` draws several chunks and steers. Make one with `steer_policy`.

    The options of `steer_policy` are attributes, and may be replaced.

    Attributes:
        decision: The `Decision` behind the last answer, or None.
    """

    _STANDS_FOR = "client"
    frozen_rows: Any = 0  # It may also be an observation's key.

    def __init__(
        self,
        client: Any,
        steerer: Steerer,
        *,
        candidates: int = 4,
        context: Mapping[str, Source] | None = None,
        steering_only: Mapping[str, Source] | None = None,
        frozen_rows: int | str = 0,
        action_horizon: int | None = None,
    ) -> None:
        if not callable(getattr(client, "infer", None)):
            raise InputError(f"A {type(client).__name__} has no infer. Pass an openpi client.")
        super().__init__(steerer, context, frozen_rows=frozen_rows)
        self.candidates, self.steering_only = candidates, steering_only
        self.action_horizon = action_horizon
        self._prompt: object = None
        self._queue: _Queue | None = None
        self._under_way: PlanUnderWay | None = None
        self.client = client
        self._checked_options()

    def infer(self, obs: Mapping[str, Any], *, noise: Any = None, **options: Any) -> dict[str, Any]:
        """The chosen candidate's reply, with its "actions" steered and a summary as "steering".

        Args:
            noise: For a policy that takes it: `(T, A')` starts the first candidate, and
                `(N, T, A')` all of them. Further keywords are passed on as they are.
        """
        try:
            return self._answer(obs, noise, options)
        except BaseException:
            self._forget()  # The robot has stopped following the last plan.
            raise

    def warmup(self, observation: Mapping[str, Any]) -> None:
        """Prepare for the first request, as `Steerer.warmup` does. Nothing is remembered."""
        with self._warming_up():
            self._queue = self._under_way = None
            self.infer(observation)
            if self._queue is not None:
                self._queue.chunk.warm_up(self.steerer)

    def reset(self) -> None:
        """Forget the previous plan and any queued actions, and reset the client."""
        self._forget()
        self.client.reset()

    def _forget(self) -> None:
        self.decision = self._previous = self._queue = self._under_way = None

    def _answer(
        self, observation: Mapping[str, Any], noise: Any, options: dict[str, Any]
    ) -> dict[str, Any]:
        checks.instance(observation, "The observation", Mapping, "a dict")
        sources, private = self._checked_options()
        context = {name: _take(observation, *source) for name, source in sources.items()}
        prompt = observation.get("prompt")
        if np.any(observation.get(RESET_KEY)) or not np.array_equal(prompt, self._prompt):  # type: ignore[arg-type]
            self._forget()
        self._prompt = prompt
        if (queue := self._queue) is not None and queue.executed < queue.chunk.rows:
            if not queue.chunk.misses(self.steerer, context, queue.executed):
                return queue.pop()
            self._forget()

        frozen_rows, committed = self._frozen(observation)
        sent = {key: value for key, value in observation.items() if key not in private}
        replies: list[list[Any]] = []

        def draw(number: int) -> NDArray[Any]:
            each = _noise_options(None if number else noise, self.candidates)
            replies.append([self.client.infer(dict(sent), **own, **options) for own in each])
            return _candidates_in(replies[-1])

        chunks = (draws := Draws(draw)).candidates
        if committed is not None:
            _begin_with(chunks, committed)
        if self._previous is not None and not self._continues(chunks, context):
            self._forget()
        previous, whole = self._previous, self._with_previous(context)
        if committed is None and frozen_rows and self._under_way is not None:
            running = self._under_way.next_rows(whole, frozen_rows)
            if running is not None:
                _begin_with(chunks, running[0])
        decision = self._decide(chunks, whole, frozen_rows=frozen_rows, redraw=draws)
        if self.frozen_rows and self.action_horizon is None:
            self._under_way = PlanUnderWay(self.steerer.decoder, decision, whole)
        reply = {
            **replies[-1][decision.index],
            "actions": decision.action,
            "steering": _summary(decision),
        }
        if self.action_horizon is None:
            return reply
        rows = min(self.action_horizon, len(decision.action))
        self._queue = _Queue(
            QueuedChunk(decision, context, previous, rows, self.steerer.decoder.anchors), reply
        )
        return self._queue.pop()

    def _checked_options(self) -> tuple[dict[str, tuple[str, list[int] | None]], set[str]]:
        """Where each context entry comes from, and the keys that are not passed on."""
        if checks.whole_number(self.candidates, "candidates", least=1) > MAX_CANDIDATES:
            raise InputError(f"Each candidate is one inference, so {MAX_CANDIDATES} is the most.")
        if self.action_horizon is not None:
            checks.whole_number(self.action_horizon, "action_horizon", least=1)
        shared = _checked(self.context, "context")
        private = _checked(self.steering_only, "steering_only")
        keys = {key for key, _ in private.values()}
        if both := (shared.keys() & private.keys()) or keys & {key for key, _ in shared.values()}:
            raise InputError(f"{sorted(both)} is in both context and steering_only. Choose one.")
        if isinstance(self.frozen_rows, str):
            keys.add(self.frozen_rows)
        else:
            checks.whole_number(self.frozen_rows, "frozen_rows", least=0)
        return shared | private, keys | {RESET_KEY}

    def _frozen(self, observation: Mapping[str, Any]) -> tuple[int, NDArray[Any] | None]:
        """How many rows run before the answer arrives, and those rows `(K, A)` if they are sent."""
        if not isinstance(self.frozen_rows, str):
            return self.frozen_rows, None
        given = to_tensor(_take(observation, self.frozen_rows, None), self.frozen_rows)
        if given.ndim == 0:
            return checks.whole_number(given.item(), self.frozen_rows, least=0), None
        return len(given), to_numpy(given) if len(given) else None

    def _continues(self, chunks: NDArray[Any], context: Mapping[str, Any]) -> bool:
        """Whether the new chunks set out from the previous plan, and so are of its episode.

        openpi's clients send nothing when they are reset, and its examples never reset them.
        """
        scored = self.steerer.refine(chunks, context=self._with_previous(context), iterations=0)
        old = self._previous.reshape(len(self._previous), -1)
        new = scored.paths_before.reshape(*scored.paths_before.shape[:2], -1)
        new = new[np.isfinite(new).all((1, 2))]
        if not len(new) or new.shape[-1] != old.shape[-1]:
            return False
        gap = np.linalg.norm(new[:, :1] - old, axis=-1).min()
        extent = max(np.linalg.norm(path - path[0], axis=-1).max() for path in (old, *new))
        return bool(gap <= extent / 2)


@dataclass
class _Queue:
    """A reply that is given out row by row, as openpi's `ActionChunkBroker` does."""

    chunk: QueuedChunk
    reply: dict[str, Any]
    executed: int = 0

    def pop(self) -> dict[str, Any]:
        row, rows = self.executed, (len(self.reply["actions"]),)
        self.executed += 1
        return {
            key: value[row].copy() if getattr(value, "shape", ())[:1] == rows else value
            for key, value in self.reply.items()
        }


def steer_policy(client: Any, steerer: Steerer, **options: Any) -> SteeredClient:
    """Wrap anything with openpi's `infer`: a `WebsocketClientPolicy`, or a policy in this process.

    The steerer's decoder gets the reply's "actions" `(T, A)`. The last chosen path is added to the
    context as "previous_path", until a new episode begins: at `reset`, a new "prompt", a true
    "steering/reset" in the observation, or when the robot is no longer near that path.

    Args:
        **options: All but the last are those of a config file's `serve` section:

            - `candidates`: How many chunks to draw, 4 by default. Each is one call of `infer`.
            - `context`: For each context entry, the observation's key that holds it, or a pair of
              that key and the indices to take.
            - `steering_only`: The same, for keys that are not passed on to the policy.
            - `frozen_rows`: How many rows will have been executed when the answer arrives, or the
              key of an observation that holds that number, or those rows `(K, A)` themselves; that
              key is not passed on.
            - `action_horizon`: Answer with one row at a time, this many from each chunk, in place
              of an `ActionChunkBroker`. Queued rows are checked against each new observation.
    """
    return SteeredClient(client, steerer, **options)


def _noise_options(noise: Any, count: int) -> list[dict[str, Any]]:
    """The keywords of each candidate's `infer`. One noise for all would make them all alike."""
    if noise is None:
        return [{}] * count
    shape = tuple(np.shape(noise))
    if len(shape) == 2 or (len(shape) == 3 and shape[0] == 1):
        return [{"noise": noise}] + [{}] * (count - 1)
    if len(shape) != 3 or shape[0] != count:
        raise InputError(
            f"noise must have shape (T, A) for the first candidate, or ({count}, T, A) for all, "
            f"but has {shape}."
        )
    return [{"noise": own} for own in noise]


def _begin_with(chunks: NDArray[Any], committed: NDArray[Any]) -> None:
    """Write the rows `(K, A)` that the robot executes meanwhile over each chunk's first."""
    _, rows, channels = chunks.shape
    if committed.shape[1:] != (channels,) or not np.isfinite(committed).all():
        raise InputError(
            f"The frozen rows must be one number, or finite rows of shape (K, {channels}), but "
            f"have shape {committed.shape}. Send the actions that run until the answer arrives."
        )
    chunks[:, : len(committed)] = committed[:rows]


def _checked(sources: object, role: str) -> dict[str, tuple[str, list[int] | None]]:
    checked: dict[str, tuple[str, list[int] | None]] = {}
    for name, source in checks.instance(sources or {}, role, Mapping, '{"goal": "key"}').items():
        match source:
            case str():
                checked[name] = (source, None)
            case [str() as key, [*indices]] if indices and all(type(i) is int for i in indices):
                checked[name] = (key, indices)
            case _:
                raise InputError(
                    f"In {role}, {name!r} must be an observation's key, or a key and a list of "
                    f"indices like [observation/state, [0, 1]], but is {source!r}."
                )
    return checked


def _take(observation: Mapping[str, Any], key: str, indices: list[int] | None) -> Any:
    if key not in observation:
        raise InputError(
            f"Steering needs the observation's {key!r}, but it has only {list(observation)}. "
            "Send it with every request."
        )
    try:
        return observation[key] if indices is None else np.asarray(observation[key])[..., indices]
    except (IndexError, ValueError) as error:
        raise InputError(
            f"Cannot take {indices} from the observation's {key!r}: {error}."
        ) from error


def _candidates_in(replies: Sequence[Any]) -> NDArray[Any]:
    chunks = [reply.get("actions") if isinstance(reply, Mapping) else None for reply in replies]
    shapes = {getattr(chunk, "shape", ()) for chunk in chunks}
    if len(shapes) != 1 or len(next(iter(shapes))) != 2:
        raise InputError(
            f'Each of the policy\'s replies must hold an array "actions" of one shape (T, A), but '
            f"their shapes are {sorted(shapes)}. Steer whole chunks, and pass action_horizon in "
            "place of an ActionChunkBroker."
        )
    return np.stack([np.asarray(chunk) for chunk in chunks])


def _summary(decision: Decision[NDArray[Any]]) -> dict[str, Any]:
    """Lists, not arrays: openpi's ActionChunkBroker takes every array in a reply for a chunk."""
    return {
        "objectives": [objective.name for objective in decision.objectives],
        "index": decision.index,
        "costs": decision.costs[decision.index].tolist(),
        "costs_before": decision.costs_before[decision.index].tolist(),
        "satisfied": decision.satisfied.tolist(),
        "held": decision.held,
        "iterations": decision.iterations,
    }
