"""What every kind of shape provides. Each kind is one class and its kernels, in one file.

Kernels get an obstacle and a probe as records; see `obstacle_type` and `probe_type`. Each kind has:

- `distance(obstacle, probe)`: the signed distance of the probe's start, negative inside.
- `contact(obstacle, probe)`: the least along the probe, and the share of it where that is reached.
  It writes the gradient of that distance, for a move of the probe there, as the normal.

If an obstacle `is_turned`, its probe and its own numbers are along its own axes.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np

from lexsteer.core.arrays import Floats, Records, to_numpy
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import inline
from lexsteer.geometry.rotations import matrices_of

ABSENT, GRID, BALL, BOX, HALF_SPACE, CYLINDER, CAPSULE, CLOUD, POLYGON, MESH = range(10)
"""The codes by which kernels tell obstacles apart. From `CLOUD` on, they are trees of pieces."""

UPRIGHT = (0.0, 0.0, 0.0, 1.0)
"""The quaternion of a shape that is not turned."""
TURN = np.linspace(0, 2 * np.pi, 49)
"""The angles at which a circle is drawn."""
_DEEPEST_TREE = 72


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

    It lies between the corners `low` and `high`. Its kind says what `place`, `axis`, `least`,
    `most`, `radius` and `length` mean. `others` counts the rows after it that belong to the same
    body, `root` is that of its tree, and `allowed` has a bit for each link that may touch it.
    """
    return record_type(
        dimensions,
        "low high velocity place axis least most own_x own_y own_z",
        "radius length half_thickness speed",
        "code others is_turned root allowed",
    )


@cache
def probe_type(dimensions: int) -> np.dtype[np.void]:
    """A segment, and room for a normal and for the work of finding it."""
    # A tree's last place, with its signed distance and nearest piece, shortens the next search.
    own = record_type(
        dimensions, "start travel normal spare last", "last_distance", "last_root last_piece"
    )
    return np.dtype([*own.descr, ("stack", np.int64, (_DEEPEST_TREE,))], align=True)


class Shape(ABC):
    """One kind of shape. Users write a table of them, with one row or one dict for each.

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
    def outlines(self, row: Floats, dimensions: int) -> list[Floats]:
        """Lines `(K, D)` that draw one shape. Closed ones end where they begin."""

    def fault(self, rows: Floats, dimensions: int | None) -> str | None:
        """What is wrong with `rows` `(K, W)`, which are finite; None if nothing is."""
        return None

    def widths(self, dimensions: int) -> tuple[int, ...]:
        """The lengths that a row may have; none if there is no such shape in `dimensions`."""
        return (self.vectors * dimensions + len(self.keys) - self.vectors,)

    def fits(self, width: int, dimensions: int) -> bool:
        """Whether a row may have this length."""
        return width in self.widths(dimensions)

    def row_of(self, shape: Mapping[str, Any], place: str, dimensions: int | None) -> Floats:
        """A shape that is written as a dict, as a row. `place` is how errors refer to it."""
        sizes = [None] * self.vectors + [1] * (len(self.keys) - self.vectors)
        return read_keys(shape, dict(zip(self.keys, sizes, strict=True)), place, dimensions)

    def table_of(self, rows: list[Floats]) -> Floats:
        """Some rows, which may differ in length, as one table `(K, W)`."""
        if len({len(row) for row in rows}) > 1:
            raise InputError(f"Some {self.name} have more numbers than others. Check their axes.")
        return np.array(rows)

    def flattened(self, tables: Floats) -> Floats:
        """Each robot's table as it was given, with one axis for the numbers of a shape."""
        return tables


def read_keys(
    shape: Mapping[str, Any],
    sizes: Mapping[str, int | None],
    place: str,
    dimensions: int | None,
    defaults: Mapping[str, Any] | None = None,
) -> Floats:
    """The numbers under each key of `sizes`, in turn. A size of None is one for each axis."""
    given = {**(defaults or {}), **shape}
    if given.keys() != sizes.keys():
        raise InputError(f"{place} must have just the keys {tuple(sizes)}, but is {shape!r}.")
    parts = {key: to_numpy(given[key], f"{place}'s {key}").ravel() for key in sizes}
    axes = dimensions or next((parts[key].size for key in sizes if sizes[key] is None), 0)
    wanted = [axes if size is None else size for size in sizes.values()]
    if [part.size for part in parts.values()] != wanted:
        path = f", for a path in {dimensions} dimensions" if dimensions else ""
        raise InputError(f"In {place}, {tuple(sizes)} must hold {wanted} numbers{path}: {shape!r}.")
    return np.concatenate(list(parts.values()))


def quaternion_fault(quaternions: Floats) -> str | None:
    """What is wrong with `quaternions` `(K, 4)`. Those that were written to two digits pass."""
    if (np.abs(np.linalg.norm(quaternions, axis=1) - 1) > 0.02).any():
        return "a quat_xyzw is not of length 1. For no turn, it is (0, 0, 0, 1)"
    return None


def write_turned(
    centres: Floats, quaternions: Floats, low: Floats, high: Floats, obstacles: Records
) -> Floats:
    """Turn and bound `obstacles` `(...)`, which reach from `low` to `high` around their `centres`.

    All have D axes, and the `quaternions` must keep those. Returns the centres along the own axes.
    """
    axes = centres.shape[-1]
    turns = matrices_of(quaternions)
    for column, name in enumerate(("own_x", "own_y", "own_z")):
        obstacles[name][..., :3] = turns[..., column]
    obstacles["is_turned"], turns = True, turns[..., :axes, :axes]
    middles = centres + np.einsum("...ij,...j", turns, (low + high) / 2)
    halves = np.einsum("...ij,...j", np.abs(turns), (high - low) / 2)
    obstacles["low"][..., :axes], obstacles["high"][..., :axes] = middles - halves, middles + halves
    own: Floats = np.einsum("...ji,...j", turns, centres)
    return own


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
