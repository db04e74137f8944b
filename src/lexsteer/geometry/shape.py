"""What every kind of shape provides. Each kind is one class and its kernels, in one file.

Kernels get an obstacle and a probe as records; see `obstacle_type` and `probe_type`. Each kind has:

- `distance(obstacle, probe)`: the signed distance of the probe's start, negative inside.
- `contact(obstacle, probe)`: the least along the probe, and the share of it where that is reached.
  It writes the gradient of that distance, for a move of the probe there, as the normal.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cache
from typing import ClassVar

import numpy as np

from lexsteer.core.arrays import Floats, Records, to_numpy
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inline

ABSENT, GRID, BALL, BOX, HALF_SPACE = range(5)
"""The codes by which kernels tell obstacles apart."""


@cache
def record_type(
    dimensions: int, vectors: str, numbers: str = "", counts: str = ""
) -> np.dtype[np.void]:
    """A record with some vectors, numbers and whole numbers, each given as names between spaces.

    A vector's length is a constant to the compiler, which makes its loops several times as quick.
    It is at least 3, with zeros for a path's missing axes, so that usual paths share one kernel.
    """
    width = max(dimensions, 3)
    fields = [(name, np.float64, (width,)) for name in vectors.split()]
    fields += [(name, np.float64, ()) for name in numbers.split()]  # type: ignore[misc]
    return np.dtype([*fields, *[(name, np.int64) for name in counts.split()]], align=True)


@cache
def obstacle_type(dimensions: int) -> np.dtype[np.void]:
    """One obstacle, of any kind.

    It lies between the corners `low` and `high`. Its kind says what `place`, `axis` and `radius`
    mean. `others` counts the rows after it that belong to the same body.
    """
    return record_type(
        dimensions, "low high place axis velocity", "radius half_thickness speed", "code others"
    )


@cache
def probe_type(dimensions: int) -> np.dtype[np.void]:
    """A segment, and room for a normal."""
    return record_type(dimensions, "start travel normal")


class Shape(ABC):
    """One kind of shape. Users write a table of them, with one row for each.

    Attributes:
        name: The keyword for the table, and `singular` the stem of its mask's and velocities'.
        keys: Of a shape written as a dict, in the order of the row.
        vectors: How many of those are vectors; the others are numbers.
        is_one_body: Whether all rows together are one obstacle, as a cloud's points are.
    """

    name: ClassVar[str]
    singular: ClassVar[str]
    code: ClassVar[int]
    keys: ClassVar[tuple[str, ...]]
    vectors: ClassVar[int]
    is_one_body: ClassVar[bool] = False

    @abstractmethod
    def write(self, rows: Floats, dimensions: int, obstacles: Records) -> None:
        """Put `rows` `(..., W)` into `obstacles` `(...)`, which hold zeros and infinite corners."""

    @abstractmethod
    def outlines(self, row: Floats) -> list[Floats]:
        """Lines `(K, D)` that draw one shape. Closed ones end where they begin."""

    def fault(self, rows: Floats) -> str | None:
        """What is wrong with `rows` `(K, W)`, which are finite; None if nothing is."""
        return None

    def width(self, dimensions: int) -> int:
        """The length of one row, for a path in `dimensions`."""
        return self.vectors * dimensions + len(self.keys) - self.vectors

    def as_rows(self, shapes: object) -> object:
        """Shapes written as dicts, as rows of numbers. Other forms pass unchanged."""
        if isinstance(shapes, Mapping):
            shapes = [shapes]
        if not isinstance(shapes, Sequence) or not any(isinstance(s, Mapping) for s in shapes):
            return shapes
        rows = []
        for index, shape in enumerate(shapes):
            place = f"{self.name}[{index}]"
            if not isinstance(shape, Mapping) or set(shape) != set(self.keys):
                raise InputError(f"{place} must have just the keys {self.keys}, but is {shape!r}.")
            parts = [to_numpy(shape[key], f"{place}'s {key}").ravel() for key in self.keys]
            sizes = [parts[0].size] * self.vectors + [1] * (len(parts) - self.vectors)
            if [part.size for part in parts] != sizes:
                raise InputError(f"In {place}, {self.keys} must hold {sizes} numbers: {shape!r}.")
            rows.append(np.concatenate(parts))
        return rows


@inline
def scale(vector: Floats, factor: float) -> None:
    """Multiply `vector` by `factor`."""
    for axis in range(len(vector)):
        vector[axis] *= factor


@inline
def clear(vector: Floats) -> None:
    """Set `vector` to zero."""
    for axis in range(len(vector)):
        vector[axis] = 0.0
