"""What a user's PyTorch function is called with: its context entries, as tensors."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from lexsteer.core.arrays import Floats
from lexsteer.core.context import Context, FromContext, PerRobot, entry_as_tensor
from lexsteer.core.errors import InputError, SensorError

Outputs: TypeAlias = dict[str, Tensor]
Sources: TypeAlias = Mapping[str, Floats | FromContext]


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
        """The entry for each argument, in this context."""
        every = {key: FromContext(key) for key in context.entries} if self.takes_everything else {}
        return every | self.named


class Arguments(NamedTuple):
    """What a function is called with, besides the candidates."""

    shared: dict[str, Any]
    per_robot: dict[str, Tensor]

    @classmethod
    def of(cls, sources: Sources, context: Context, owner: str, like: Tensor) -> Arguments:
        """Numbers become tensors `like` that one. Other objects stay as they are."""
        arguments = cls({}, {})
        for name, source in sources.items():
            if not isinstance(source, FromContext):
                arguments.shared[name] = torch.tensor(source).to(like)
            elif context.has(source, owner):
                entry, label = context.entries[source.key], f"{owner}: the entry {source.key!r}"
                if isinstance(entry, PerRobot):
                    arguments.per_robot[name] = _converted(context.rows(source.key), like, label)
                else:
                    arguments.shared[name] = _converted(entry, like, label)
        return arguments

    def call(self, function: Callable[..., Outputs], rows: Tensor, **more_rows: Tensor) -> Outputs:
        """Apply `function` to `rows` `(M, ...)`, which hold each robot's candidates in turn."""
        if not self.per_robot:
            return function(rows, **more_rows, **self.shared)

        def for_one_robot(own_rows: Tensor, own: dict[str, Tensor]) -> Outputs:
            return function(own_rows, **own, **self.shared)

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
            return {name: torch.cat([result[name] for result in each]) for name in each[0]}
        return {name: result.flatten(0, 1) for name, result in results.items()}


def _converted(value: Any, like: Tensor, label: str) -> Any:
    if isinstance(value, Mapping):
        return {name: _converted(item, like, label) for name, item in value.items()}
    try:
        tensor = entry_as_tensor(value, label)
    except InputError:  # None, strings and other objects reach the function untouched.
        return value
    # Every comparison with a NaN is false, so it would pass for "nothing in the way".
    if tensor.isnan().any():
        raise SensorError(f"{label} holds NaN. Check its source, or replace what is padding.")
    # The copy can be saved for a backward pass, also if made under inference_mode.
    return tensor.to(like.device, like.dtype if tensor.is_floating_point() else None, copy=True)
