"""Steering for remote policies with openpi's `infer`. Only finished chunks can be steered."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lexsteer.core import checks
from lexsteer.core.decision import Decision
from lexsteer.core.errors import InputError
from lexsteer.steerer import Steerer

MAX_CANDIDATES = 256

Source = str | tuple[str, Sequence[int]]
"""An observation's key, or a key and the indices to take from its last axis."""


class SteeredClient:
    """A client whose `infer` draws several chunks and steers. Make one with `steer_policy`.

    Attributes:
        decision: The `Decision` behind the last answer, or None.
    """

    def __init__(
        self,
        client: Any,
        steerer: Steerer,
        *,
        candidates: int = 4,
        context: Mapping[str, Source] | None = None,
        steering_only: Mapping[str, Source] | None = None,
        frozen_rows: int | str = 0,
    ) -> None:
        if not callable(getattr(client, "infer", None)):
            raise InputError(f"A {type(client).__name__} has no infer. Pass an openpi client.")
        self.client = client
        self.steerer = checks.instance(steerer, "steerer", Steerer, "ls.Steerer(...)")
        self.candidates = checks.whole_number(candidates, "candidates", least=1)
        if self.candidates > MAX_CANDIDATES:
            raise InputError(f"Each candidate is one inference, so {MAX_CANDIDATES} is the most.")
        shared, private = _checked(context, "context"), _checked(steering_only, "steering_only")
        self._sources = shared | private
        self._private = {key for key, _ in private.values()}
        if both := (shared.keys() & private.keys()) or self._private & {
            k for k, _ in shared.values()
        }:
            raise InputError(f"{sorted(both)} is in both context and steering_only. Choose one.")
        if isinstance(frozen_rows, str):
            self._private.add(frozen_rows)
        else:
            checks.whole_number(frozen_rows, "frozen_rows", least=0)
        self._frozen_rows = frozen_rows
        self.decision: Decision[NDArray[Any]] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("client"), name)

    def infer(self, observation: Mapping[str, Any]) -> dict[str, Any]:
        """The chosen candidate's reply, with its "actions" steered and a summary as "steering"."""
        previous, self.decision = self.decision, None
        context, frozen_rows = self._inputs(observation)
        replies = self._draw(observation)
        path = None if previous is None or previous.held else previous.paths[previous.index]
        self.decision = decision = self.steerer.steer(
            _candidates_in(replies),
            context={"previous_path": path} | context,
            frozen_rows=frozen_rows,
        )
        return {
            **replies[decision.index],
            "actions": decision.action,
            "steering": _summary(decision),
        }

    def warmup(self, observation: Mapping[str, Any]) -> None:
        """Ask the policy, and compile for its chunks. Nothing is remembered or recorded."""
        context, frozen_rows = self._inputs(observation)
        warm_up(self.steerer, _candidates_in(self._draw(observation)), context, frozen_rows)

    def reset(self) -> None:
        """Forget the previous plan, and reset the client."""
        self.decision = None
        self.client.reset()

    def _inputs(self, observation: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
        checks.instance(observation, "The observation", Mapping, "a dict")
        context = {name: _take(observation, *source) for name, source in self._sources.items()}
        if not isinstance(self._frozen_rows, str):
            return context, self._frozen_rows
        rows = np.asarray(_take(observation, self._frozen_rows, None)).tolist()
        return context, checks.whole_number(rows, self._frozen_rows, least=0)

    def _draw(self, observation: Mapping[str, Any]) -> list[Any]:
        forwarded = {key: value for key, value in observation.items() if key not in self._private}
        return [self.client.infer(dict(forwarded)) for _ in range(self.candidates)]


def steer_policy(client: Any, steerer: Steerer, **options: Any) -> SteeredClient:
    """Wrap anything with openpi's `infer`: a `WebsocketClientPolicy`, or a policy in this process.

    The steerer's decoder gets the reply's "actions" `(T, A)`. The last chosen path is added to the
    context as "previous_path".

    Args:
        **options: As in a config file's `serve` section:

            - `candidates`: How many chunks to draw, 4 by default. Each is one call of `infer`.
            - `context`: For each context entry, the observation's key that holds it, or a pair of
              that key and the indices to take.
            - `steering_only`: The same, for keys that are not passed on to the policy.
            - `frozen_rows`: How many rows will have been executed when the answer arrives, or the
              key of an observation that says so; that key is not passed on.
    """
    return SteeredClient(client, steerer, **options)


def warm_up(
    steerer: Steerer, chunks: NDArray[Any], context: Mapping[str, Any], frozen_rows: int
) -> None:
    """Compile both for the first request, and for those that have a previous plan."""
    previous = None
    for _ in range(2):
        entries = {"previous_path": previous, **context}
        previous = steerer.warmup(chunks, context=entries, frozen_rows=frozen_rows).paths[0]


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
            f"their shapes are {sorted(shapes)}. Steer whole chunks, inside any ActionChunkBroker."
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
