"""The values that change from call to call, and how costs and decoders receive them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, ClassVar, TypeAlias

import numpy as np
import torch
from torch import Tensor

from lexsteer.core.arrays import Floats, Indices, Numbers, to_numpy, to_tensor
from lexsteer.core.errors import InputError, SensorError


@dataclass(frozen=True)
class FromContext:
    """Stands for a numeric argument or a map of a built-in cost or decoder, read at each call."""

    key: str
    required: bool = True


Argument: TypeAlias = Numbers | FromContext
"""What built-in parts take: numbers, or the context entry that will hold them."""

ORIGIN = FromContext("origin", required=False)
"""Where the robot is now, in the workspace."""

HEADING = FromContext("heading", required=False)
"""The robot's yaw in radians, counter-clockwise from the workspace's x axis."""

ORIENTATION = FromContext("orientation", required=False)
"""How a hand is turned now, in the workspace."""

STATE = FromContext("state", required=False)
"""An arm's present joint values."""

# Adapters and navigators add these whether or not a cost reads them, and none is a pose.
_NEVER_A_POSE = ("goal", "motion", "previous_path", "reference")
# An angle, a pose in the plane or Euler angles, a quaternion, a pose in space, and matrices.
_SIZES_OF_A_HEADING = (1, 3, 4, 7, 9, 16)


@dataclass(frozen=True, eq=False)
class PerRobot:
    """A context entry whose first axis counts the robots. Make one with `per_robot`."""

    value: Tensor


def per_robot(value: object) -> PerRobot:
    """Mark a context entry of shape `(B, ...)`: the costs of robot b see row b alone."""
    return PerRobot(entry_as_tensor(value, "A per_robot entry (for maps, use ls.fields.stack)"))


def entry_as_tensor(value: object, name: str) -> Tensor:
    """A list such as [3, 0] is coordinates that happen to be whole, so it becomes floating too."""
    tensor = to_tensor(value, name)
    is_whole = isinstance(value, list | tuple) and tensor.dtype == torch.long
    return tensor.double() if is_whole else tensor


class Changing(ABC):
    """Something that another thread may update during a call, such as a map."""

    @abstractmethod
    def snapshot(self) -> Any:
        """It as it is now, which later updates leave alone."""


class Context:
    """One call's entries, as some of its robots see them.

    Attributes:
        entries: As given, but with a snapshot in place of each map.
        robots: B, or None if the candidates have no robot axis.
        own: The numbers of the robots that are being steered, or a slice of them.
    """

    def __init__(self, entries: Mapping[str, Any] | None, robots: int | None) -> None:
        if entries is not None and not isinstance(entries, Mapping):
            raise InputError(f"context must be a dict, but is a {type(entries).__name__}.")
        self._snapshots: dict[int, Any] = {}
        self.entries = {key: self.steady(value) for key, value in (entries or {}).items()}
        self.robots = robots
        self.own: slice | Indices = slice(0, robots or 1)
        self._read: set[str] = set()
        self._absent: dict[str, str] = {}  # who looked for each optional entry in vain

    @property
    def count(self) -> int:
        """How many robots are being steered."""
        own = self.own
        return len(range(self.robots or 1)[own]) if isinstance(own, slice) else len(own)

    def of_robots(self, own: slice | Indices) -> Context:
        """The same entries, for some of the robots."""
        other = Context(None, self.robots)
        other.entries, other._snapshots, other.own = self.entries, self._snapshots, own
        return other

    def steady(self, value: Any) -> Any:
        """`value`, or if it can change, the one snapshot of it that this whole call uses."""
        if not isinstance(value, Changing):
            return value
        return self._snapshots.setdefault(id(value), value.snapshot())

    def has(self, source: FromContext, owner: str) -> bool:
        """Whether the entry is there, which it must be if it is required. It counts as read."""
        if source.key in self.entries:
            self._read.add(source.key)
            return True
        if source.required:
            raise InputError(
                f"{owner} needs the context entry {source.key!r}, but the context has "
                f"{list(self.entries) or 'none'}. Pass context={{{source.key!r}: ...}}."
            )
        self._absent[source.key] = owner
        return False

    def numbers(self, key: str, label: str) -> Floats:
        """An entry with a first axis for the robots, of length 1 if they share it."""
        if isinstance(self.entries[key], PerRobot):
            return to_numpy(self.rows(key), label)
        return to_numpy(self.entries[key], label)[None]

    def rows(self, key: str) -> Tensor:
        """These robots' rows of a `per_robot` entry."""
        value: Tensor = self.entries[key].value
        if value.shape[:1] != (self.robots,):
            have = f"hold {self.robots} robots" if self.robots else "have no robot axis"
            raise InputError(
                f"The per_robot entry {key!r} has shape {tuple(value.shape)}, but the "
                f"candidates {have}. Give it one row for each robot of (B, N, T, A)."
            )
        return value[self.own]

    def refuse_unread(self, *, needs_pose: bool) -> None:
        """Refuse an unread entry that may be meant for an absent one, whose default is wrong."""
        for key in self.entries.keys() - self._read if self._absent else ():
            meant = get_close_matches(str(key).lower(), self._absent, n=1, cutoff=0.82)
            if needs_pose and key not in _NEVER_A_POSE:
                meant += [pose for pose in self._absent if _may_be(self.entries[key], pose)]
            if meant:
                raise InputError(
                    f"Nothing reads the context entry {key!r}, while {self._absent[meant[0]]} "
                    f"looks for {meant[0]!r}. Rename it, pass both, or leave it out."
                )


def _may_be(value: Any, pose: str) -> bool:
    """Whether `value` could say what the entry `pose` would."""
    if pose not in (ORIGIN.key, HEADING.key, ORIENTATION.key, STATE.key):
        return False
    if isinstance(value, Mapping):
        return True
    with suppress(InputError):
        size = to_numpy(value.value[0] if isinstance(value, PerRobot) else value).size
        return pose != HEADING.key or size in _SIZES_OF_A_HEADING
    return False


class Part:
    """The base of costs and decoders. Each argument is numbers, a `FromContext`, or None for none.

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
