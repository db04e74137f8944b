"""What all maps and fields share: a place in the world, updates, and grids made on demand."""

import copy
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import Self

from lexsteer.core import checks
from lexsteer.core.arrays import Array, Floats, Record, Records, to_tensor
from lexsteer.core.bridge import Pullback, through_kernel
from lexsteer.core.context import Changing
from lexsteer.core.errors import InputError
from lexsteer.core.kernels import kernel
from lexsteer.geometry.grids import Cells, Grid, Pose, look_up, to_cells, to_workspace

MAX_CELLS = 8192 * 8192

Recipe = Callable[[NDArray[Any], float, Pose], Grid]
"""Makes a grid from cells, their resolution and their origin. Equal recipes share the result."""


class Field(Changing):
    """Cells `(H, W)` that give a value at every point. Row 0 is at the bottom; columns run along x.

    Attributes:
        resolution: The side of a cell, in workspace units.
        origin: `(x, y, yaw)` of the lower left corner; yaw is counter-clockwise, in radians.
        cells: Read-only; change them with `update`.
    """

    DIMENSIONS: ClassVar[int] = 2
    _snapshot: Any = None
    _is_snapshot = False

    def __init__(
        self, cells: Array, resolution: float, origin: Iterable[float] = (0, 0, 0)
    ) -> None:
        self.resolution = checks.positive(resolution, "resolution")
        self._state = _State(self._checked_cells(cells), self.resolution, _checked_pose(origin))

    @property
    def cells(self) -> NDArray[Any]:
        return self._state.cells

    @property
    def origin(self) -> Pose:
        return self._state.origin

    def update(self, cells: Array, *, origin: Iterable[float] | None = None) -> None:
        """Replace the cells, and move the map if `origin` is given. Every cost on it follows.

        What costs need from the map is worked out here, not in the next control step, and they
        see the old map until it is ready.
        """
        if self._is_snapshot:
            raise InputError("This is the map as one decision saw it. Update the original.")
        pose = self.origin if origin is None else _checked_pose(origin)
        state = _State(self._checked_cells(cells), self.resolution, pose)
        for recipe in list(self._state.grids):
            state.grid(recipe)
        self._state, self._snapshot = state, None

    def snapshot(self) -> Self:
        """The map as it is now. It shares the cells, and is one object until the next update."""
        known: Self | None = self if self._is_snapshot else self._snapshot
        if known is None or known._state is not self._state:
            known = copy.copy(self)
            known._snapshot, known._is_snapshot, self._snapshot = None, True, known
        return known

    def grid(self, recipe: Recipe) -> Grid:
        """What `recipe` makes of the cells. It is kept, and made again at updates."""
        return self._state.grid(recipe)

    @property
    @abstractmethod
    def recipe(self) -> Recipe:
        """Makes the grid whose first layer is this field's values."""

    def __call__(self, points: Array) -> Tensor:
        """The values `(...)` at `points` `(..., 2)`, with a gradient. For costs of your own."""
        return through_kernel(partial(_values_at, self.grid(self.recipe)), points, axes=1)[0]

    def marked_cells(self) -> tuple[Floats, Floats]:
        """For drawing: the centres `(K, 2)` of the cells above zero, and their shades up to 1."""
        rows, columns = np.nonzero(self.cells > 0)
        x, y, yaw = self.origin
        centres = complex(x, y) + np.exp(1j * yaw) * self.resolution * (
            columns + 0.5 + 1j * (rows + 0.5)
        )
        values = self.cells[rows, columns].astype(float)
        return np.column_stack([centres.real, centres.imag]), values / values.max(initial=1e-30)

    @abstractmethod
    def _convert(self, cells: NDArray[Any]) -> NDArray[Any]:
        """Checked cells in this kind's own dtype."""

    def _checked_cells(self, cells: Array) -> NDArray[Any]:
        refuse_large(getattr(cells, "shape", ()))
        tensor = to_tensor(cells, "cells").cpu()
        if tensor.ndim != self.DIMENSIONS or not tensor.numel():
            raise InputError(
                f"cells must have {self.DIMENSIONS} axes, but have shape {tuple(tensor.shape)}. "
                "For one map for each robot, use ls.fields.stack."
            )
        converted = self._convert(
            (tensor.float() if tensor.is_floating_point() else tensor).numpy()
        )
        converted.flags.writeable = False
        return converted

    def __setattr__(self, name: str, value: Any) -> None:
        # The grids were made from the settings as they were, so a new value would be ignored.
        if "_state" in vars(self) and not name.startswith("_"):
            raise AttributeError(
                f"A {type(self).__name__}'s {name} cannot be assigned. Call update for new cells, "
                "or make a new one."
            )
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        sizes = self.cells.shape[::-1] if self.DIMENSIONS == 2 else self.cells.shape
        return (
            f"<{type(self).__name__}: {' x '.join(map(str, sizes))} cells of {self.resolution:g}>"
        )


class Stack(Changing):
    """One map for each robot of a batch. Make one with `stack`."""

    def __init__(self, maps: tuple[Field, ...]) -> None:
        self.maps = maps
        self._joined: dict[tuple[Recipe, ...], tuple[list[Grid], Grid]] = {}

    def snapshot(self) -> "Stack":
        other = copy.copy(self)
        other.maps = tuple(member.snapshot() for member in self.maps)
        return other

    def grid(self, recipes: tuple[Recipe, ...]) -> Grid:
        """What each map's recipe makes of it, joined again only after one was updated."""
        grids = [member.grid(recipe) for member, recipe in zip(self.maps, recipes, strict=True)]
        old, joined = self._joined.get(recipes, ([], None))
        if joined is None or any(new is not kept for new, kept in zip(grids, old, strict=True)):
            self._joined[recipes] = (grids, joined := Grid.joined(grids))
        return joined


def stack(maps: Iterable[Field]) -> Stack:
    """Give robot b of a batch `maps[b]`. They may differ in size, and be updated one by one."""
    members = tuple(maps)
    if not members or not all(isinstance(member, Field) for member in members):
        raise InputError("stack takes a list of maps or fields, one for each robot.")
    if len({member.DIMENSIONS for member in members}) > 1:
        raise InputError("A stack holds maps or volumes, not both. Use one cost for each kind.")
    return Stack(members)


def refuse_large(shape: tuple[int, ...]) -> None:
    """Refuse a field of more than `MAX_CELLS`, before it is made."""
    if math.prod(shape) > MAX_CELLS:
        raise InputError(
            f"A map of {' x '.join(map(str, shape))} cells is over the limit of {MAX_CELLS:,}. "
            "Crop it, or use a coarser resolution."
        )


class _State:
    """One version of a field. It is swapped as a whole, so another thread may be steering."""

    def __init__(self, cells: NDArray[Any], resolution: float, origin: Pose) -> None:
        self.cells, self.resolution, self.origin = cells, resolution, origin
        self.grids: dict[Recipe, Grid] = {}

    def grid(self, recipe: Recipe) -> Grid:
        if (grid := self.grids.get(recipe)) is None:
            grid = self.grids[recipe] = recipe(self.cells, self.resolution, self.origin)
        return grid


def _values_at(grid: Grid, points: Floats) -> tuple[list[Floats], Pullback]:
    if points.shape[1] < (needed := grid.frames["dimensions"][0]):
        raise InputError(
            f"This map needs points in {needed} dimensions, but got {points.shape[1]}."
        )
    values, slopes = np.empty(len(points)), np.zeros((len(points), max(points.shape[1], 3)))
    _look_up_all(grid.cells, grid.frames, points, values, slopes)
    return [values], lambda gradients: gradients[0].reshape(-1, 1) * slopes[:, : points.shape[1]]


@kernel
def _look_up_all(
    cells: Cells, frames: Records, points: Floats, values: Floats, slopes: Floats
) -> None:
    frame: Record = frames[0]
    for row in range(len(points)):
        x, y, z = (
            points[row, 0],
            points[row, 1],
            points[row, 2] if frame["dimensions"] == 3 else 0.0,
        )
        value, slope = look_up(cells, frame, to_cells(frame, x, y, z))
        values[row] = np.nan if np.isnan(x + y + z) else value
        slopes[row, 0], slopes[row, 1], slopes[row, 2] = to_workspace(frame, slope)


def _checked_pose(origin: Iterable[float]) -> Pose:
    numbers = [checks.finite_number(value, "Each of origin") for value in origin]
    if len(numbers) not in (2, 3):
        raise InputError(f"origin must be (x, y) or (x, y, yaw), but is {numbers}.")
    return numbers[0], numbers[1], numbers[2] if len(numbers) == 3 else 0.0
