"""The base of costs and decoders, whose arguments are constants or come from the context."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from lexsteer.core.arrays import Floats, to_numpy
from lexsteer.core.context import Context, FromContext
from lexsteer.core.errors import InputError, SensorError


class Part:
    """Keeps named arguments: each is numbers, a `FromContext`, or None to leave it out.

    The same checks hold for a constant, when the part is made, and for an entry, at each call.
    """

    single: ClassVar[tuple[str, ...]] = ()
    """The arguments that are one number."""
    non_negative: ClassVar[tuple[str, ...]] = ()
    positive: ClassVar[tuple[str, ...]] = ()

    def __init__(self, **arguments: object) -> None:
        sources: dict[str, Floats | FromContext] = {}
        for name, value in arguments.items():
            if isinstance(value, FromContext):
                sources[name] = value
            elif value is not None:
                label = f"{type(self).__name__}'s {name}"
                sources[name] = constant = to_numpy(value, label)
                self.check(name, constant[None], label)
        self.sources: Mapping[str, Floats | FromContext] = sources

    def check(self, name: str, values: Floats, label: str) -> None:
        """Refuse `values` `(robots, ...)` that the argument `name` cannot have."""
        refuse_non_finite(values, label)
        if name in self.single and values.size != len(values):
            raise InputError(
                f"{label} must be one number, but has shape {values.shape[1:]}. "
                "For a batch, pass ls.per_robot(values)."
            )
        if name in self.non_negative and (values < 0).any():
            raise InputError(f"{label} must be zero or more, but holds {values.min():g}.")
        if name in self.positive and (values <= 0).any():
            raise InputError(f"{label} must be above zero, but holds {values.min():g}.")

    def read(self, name: str, context: Context, owner: str) -> Floats | None:
        """An argument with a first axis for the robots, of length 1 if they share it."""
        source = self.sources.get(name)
        if source is None:
            return None
        if not isinstance(source, FromContext):
            values = source[None]
        elif context.has(source, owner):
            label = f"{owner}: {name}, from the context entry {source.key!r},"
            values = context.numbers(source.key, label)
            self.check(name, values, label)
        else:
            return None
        return values.reshape(-1) if name in self.single else values

    def need(self, name: str, context: Context, owner: str) -> Floats:
        """As `read`, for an argument that the part cannot do without."""
        values = self.read(name, context, owner)
        if values is None:
            raise InputError(f"{owner} has no {name}. Give it one.")
        return values

    def __setattr__(self, name: str, value: Any) -> None:
        # A ready part works from what it was made with, so a new value would be ignored.
        if "sources" in vars(self) and type(self).__module__.startswith("lexsteer."):
            raise AttributeError(
                f"A {type(self).__name__} cannot be changed. Make a new one, or give its {name} "
                "as ls.FromContext."
            )
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}=...' for name in self.sources)})"


def refuse_non_finite(values: Floats, label: str) -> None:
    """Raise `SensorError` for NaN or an infinity, so that a robot stops until it has numbers."""
    if not np.isfinite(values).all():
        raise SensorError(
            f"{label} must be finite, but holds NaN or an infinity. Check its source."
        )
