"""The base of costs and decoders whose tensor arguments are constants or come from the context."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from lexsteer.core.arrays import to_tensor, working_dtype
from lexsteer.core.context import Arguments, Context, FromContext
from lexsteer.core.errors import InputError


class Part(ABC):
    """Keeps named arguments, and hands them to `compute` as tensors on the candidates' device.

    An argument is numbers, a `FromContext`, or None to leave it out.
    """

    def __init__(self, **arguments: object) -> None:
        self.sources = self._sources_of(arguments)

    @abstractmethod
    def compute(self, rows: Tensor, /, *args: Any, **arguments: Any) -> Any:
        """The part's result for one robot's candidates `(N, T, ...)`."""

    def bind(self, owner: str, context: Context) -> Arguments:
        """This part's arguments for one call."""
        arguments = context.bind(owner, self.sources)
        for name, value in arguments.shared.items():
            if not isinstance(value, Tensor):
                raise InputError(f"{owner}: {name} must be numbers in a regular array: {value!r}.")
        for group in (arguments.shared, arguments.per_robot):
            whole = [name for name, value in group.items() if not value.is_floating_point()]
            group.update({name: group[name].to(context.like.dtype) for name in whole})
        return arguments

    def known_arguments(self, context: Context, robot: int) -> dict[str, Any]:
        """One robot's arguments, leaving out those that `context` lacks; for drawing the part."""
        optional = {
            name: FromContext(source.key, required=False)
            if isinstance(source, FromContext)
            else source
            for name, source in self.sources.items()
        }
        arguments = context.bind(type(self).__name__, optional)
        return arguments.shared | {name: rows[robot] for name, rows in arguments.per_robot.items()}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}=...' for name in self.sources)})"

    def _bind_alone(
        self, rows: object, context: Mapping[str, Any]
    ) -> tuple[Tensor, dict[str, Any]]:
        """The input and the arguments for a direct call, outside a steerer. Gradients flow."""
        tensor = rows if isinstance(rows, Tensor) else to_tensor(rows, "The input")
        tensor = tensor.to(working_dtype(tensor.dtype))
        return tensor, self.bind(type(self).__name__, Context(context, tensor, None)).shared

    def _sources_of(self, arguments: Mapping[str, object]) -> dict[str, Tensor | FromContext]:
        return {
            name: value if isinstance(value, FromContext) else self._constant(name, value)
            for name, value in arguments.items()
            if value is not None
        }

    def _constant(self, name: str, value: object) -> Tensor:
        label = f"{type(self).__name__}'s {name}"
        with torch.inference_mode(False):
            tensor = to_tensor(value, label).to(torch.float64, copy=True)
        if not tensor.isfinite().all():
            raise InputError(f"{label} must be finite, but holds NaN or an infinity.")
        return tensor
