"""The values that change from call to call, and how costs and decoders receive them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from lexsteer.core.arrays import match, to_tensor
from lexsteer.core.errors import CostError, InputError

LEAD_IN = "lead_in"
"""A parameter that the engine fills itself: the point just before a cost's first waypoint."""
TIMES = "times"
"""Another, if the decoder has a rate or a speed: the seconds until each waypoint is reached."""
LEAD_TIME = "_lead_time"
"""The lead-in's own time, for built-in costs on a later part of the horizon; otherwise it is 0."""


@dataclass(frozen=True)
class FromContext:
    """Stands for a tensor argument of a built-in cost or decoder, read at each call."""

    key: str
    required: bool = True


@dataclass(frozen=True, eq=False)
class PerRobot:
    """A context entry whose first axis counts the robots. Make one with `per_robot`."""

    value: Tensor


def per_robot(value: object) -> PerRobot:
    """Mark a context entry of shape `(B, ...)`: the costs of robot b see row b alone."""
    return PerRobot(_as_entry(value, "A per_robot entry (for maps, use ls.fields.stack)"))


def _as_entry(value: object, name: str) -> Tensor:
    """A list such as [3, 0] is coordinates that happen to be whole, so it becomes floating too."""
    tensor = to_tensor(value, name)
    return (
        tensor.double()
        if isinstance(value, list | tuple) and tensor.dtype == torch.long
        else tensor
    )


class Arguments(NamedTuple):
    """What one cost or decoder is called with, besides the candidates."""

    owner: str
    shared: dict[str, Any]
    per_robot: dict[str, Tensor]

    def shape(self, name: str) -> tuple[int, ...] | None:
        """The shape in which one robot sees a tensor argument; None if there is none."""
        if name in self.per_robot:
            return tuple(self.per_robot[name].shape[1:])
        value = self.shared.get(name)
        return tuple(value.shape) if isinstance(value, Tensor) else None

    def call(self, function: Callable[..., Any], rows: Tensor, **more_rows: Tensor) -> Any:
        """Apply `function` to `rows` `(M, ...)`, which hold each robot's candidates in turn."""
        shared = self.shared
        if torch.compiler.is_compiling():
            # Dynamo makes `.T` of a graph's input another input, which its loop cannot take.
            shared = {k: v.detach() if isinstance(v, Tensor) else v for k, v in shared.items()}
        try:
            if not self.per_robot:
                return function(rows, **more_rows, **shared)
            return self._call_for_each_robot(partial(function, **shared), rows, more_rows)
        except Exception as error:
            raise CostError(
                f"{self.owner} raised {type(error).__name__}: {error}\n"
                "It is given all candidates at once, as a torch tensor of shape "
                f"(N, {', '.join(map(str, rows.shape[1:]))}); check that it works on one."
            ) from error

    def _call_for_each_robot(
        self, function: Callable[..., Any], rows: Tensor, more_rows: dict[str, Tensor]
    ) -> Any:
        def for_one_robot(own_rows: Tensor, own: dict[str, Tensor]) -> Any:
            return function(own_rows, **own)

        robots = len(next(iter(self.per_robot.values())))
        split = {name: value.unflatten(0, (robots, -1)) for name, value in more_rows.items()}
        inputs = (rows.unflatten(0, (robots, -1)), {**split, **self.per_robot})
        try:
            # Broadcasting would line robots up with waypoints in some costs; vmap cannot.
            results = torch.vmap(for_one_robot)(*inputs)
        except (RuntimeError, ValueError):
            # vmap refuses branches on values and NumPy. A real fault raises again here.
            each = [
                for_one_robot(inputs[0][robot], {k: v[robot] for k, v in inputs[1].items()})
                for robot in range(robots)
            ]
            results = tree_map(
                lambda *parts: torch.stack(tuple(map(torch.as_tensor, parts))), *each
            )
        return tree_map(lambda result: result.flatten(0, min(1, result.ndim - 1)), results)


class Context:
    """One call's context, converted to the candidates' device and precision as it is read."""

    def __init__(self, entries: Mapping[str, Any] | None, like: Tensor, robots: int | None) -> None:
        if not isinstance(entries, Mapping | None):
            raise InputError(f"context must be a dict, but is a {type(entries).__name__}.")
        self.entries = entries or {}
        self.like = like
        self.robots = robots
        self.is_timed = False  # whether the decoder gives the costs their times
        self._converted: dict[str, Any] = {}
        self._absent: dict[str, str] = {}

    def read(self, key: str) -> Any:
        """The entry as a tensor if it is numeric, and as it was given otherwise."""
        if key not in self._converted:
            self._converted[key] = self._convert(key, self.entries[key])
        return self._converted[key]

    def bind(self, owner: str, sources: Mapping[str, Tensor | FromContext]) -> Arguments:
        """Look up the arguments that `sources` lists by parameter name."""
        arguments = Arguments(owner, {}, {})
        for name, source in sources.items():
            if name == TIMES and self.is_timed:
                continue
            if isinstance(source, Tensor):
                arguments.shared[name] = match(source, self.like)
            elif source.key in self.entries:
                is_split = isinstance(self.entries[source.key], PerRobot)
                (arguments.per_robot if is_split else arguments.shared)[name] = self.read(
                    source.key
                )
            elif source.required and source.key == TIMES:
                raise InputError(
                    f"{owner} needs the time of each waypoint. Give the decoder the control rate "
                    "as rate=, or a path tracker's speed as speed=."
                )
            elif source.required:
                raise InputError(
                    f"{owner} needs the context entry {source.key!r}, but the context has "
                    f"{list(self.entries) or 'none'}. Pass context={{{source.key!r}: ...}}."
                )
            else:
                self._absent[source.key] = owner
        return arguments

    def refuse_misspellings(self) -> None:
        """Refuse an unread entry that looks like an optional one: its default would be wrong."""
        for key in self.entries.keys() - self._converted.keys():
            for meant in get_close_matches(str(key).lower(), self._absent, n=1, cutoff=0.82):
                raise InputError(
                    f"Nothing reads the context entry {key!r}, while {self._absent[meant]} "
                    f"looks for {meant!r}. Rename it, or pass both."
                )

    def _convert(self, key: str, value: Any) -> Any:
        if isinstance(value, PerRobot):
            value = value.value
            if value.shape[:1] != (self.robots,):
                have = f"hold {self.robots} robots" if self.robots else "have no robot axis"
                raise InputError(
                    f"The per_robot entry {key!r} has shape {tuple(value.shape)}, but the "
                    f"candidates {have}. Give it one row for each robot of (B, N, T, A)."
                )
        elif isinstance(value, Mapping):
            return {name: self._convert(f"{key}.{name}", item) for name, item in value.items()}
        elif value is not None:
            # Strings and other objects reach the cost untouched.
            with suppress(InputError):
                value = _as_entry(value, key)
        return match(value, self.like) if isinstance(value, Tensor) else value


class Signature(NamedTuple):
    """Which context entries a plain function asks for, after its first parameter."""

    named: dict[str, FromContext]
    takes_everything: bool

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Signature:
        """Read the parameters of a function, or of a module's `forward`."""
        try:
            inspected = function.forward if isinstance(function, torch.nn.Module) else function
            parameters = list(inspect.signature(inspected).parameters.values())[1:]
        except ValueError:  # Built-in functions have no signature.
            parameters = []
        named = {
            parameter.name: FromContext(parameter.name, parameter.default is parameter.empty)
            for parameter in parameters
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        }
        return cls(named, any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters))

    def sources(self, context: Context) -> dict[str, FromContext]:
        """The source of each argument in this context."""
        extra = {key: FromContext(key) for key in context.entries} if self.takes_everything else {}
        return {name: source for name, source in (extra | self.named).items() if name != LEAD_IN}

    def pick(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Those of `arguments` that the function takes."""
        if self.takes_everything:
            return arguments
        return {name: value for name, value in arguments.items() if name in self.named}
