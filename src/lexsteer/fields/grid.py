"""What all maps and fields share: a place in the world, updates, and tensors made on demand."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lexsteer.core import checks
from lexsteer.core.arrays import Array, to_tensor, working_dtype
from lexsteer.core.errors import InputError
from lexsteer.fields.lookup import Grid, Pose

MAX_CELLS = 8192 * 8192

Recipe = Callable[[NDArray[Any], float, Pose], Grid]
"""Makes a grid from cells, their resolution and their origin. Equal recipes share the result."""


class Field(ABC):
    """Cells `(H, W)` that give a value at every point. Row 0 is at the bottom; columns run along x.

    Attributes:
        resolution: The side of a cell, in workspace units.
        origin: `(x, y, yaw)` of the lower left corner; yaw is counter-clockwise, in radians.
        cells: Read-only; change them with `update`.
    """

    DIMENSIONS: ClassVar[int] = 2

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
        see the old map until it is ready. With the same shape, nothing is recompiled.
        """
        pose = self.origin if origin is None else _checked_pose(origin)
        state = _State(self._checked_cells(cells), self.resolution, pose)
        for recipe, device in list(self._state.grids):
            state.grid(recipe, device)
        self._state = state

    def grid(self, recipe: Recipe, device: torch.device) -> Grid:
        """What `recipe` makes of the cells, on `device`. It is kept, and made again at updates."""
        return self._state.grid(recipe, device)

    @property
    @abstractmethod
    def recipe(self) -> Recipe:
        """Makes the grid whose first layer is this field's values."""

    def __call__(self, points: Array) -> Tensor:
        """The values `(...)` at `points` `(..., 2)`, with a gradient. For costs of your own."""
        tensor = points if isinstance(points, Tensor) else to_tensor(points, "points")
        tensor = tensor.to(working_dtype(tensor.dtype))
        return self.grid(self.recipe, tensor.device).to(tensor.device, tensor.dtype).tracked(tensor)

    def marked_cells(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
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

    def __repr__(self) -> str:
        sizes = self.cells.shape[::-1] if self.DIMENSIONS == 2 else self.cells.shape
        return (
            f"<{type(self).__name__}: {' x '.join(map(str, sizes))} cells of {self.resolution:g}>"
        )


class Stack:
    """One map for each robot of a batch. Make one with `stack`."""

    def __init__(self, maps: tuple[Field, ...]) -> None:
        self.maps = maps
        self._stacked: dict[Hashable, tuple[list[Grid], Grid]] = {}

    def grid(self, key: Hashable, grids: list[Grid]) -> Grid:
        """The maps' `grids` with a leading B, stacked again only after one was updated."""
        old, stacked = self._stacked.get(key, ([], None))
        if stacked is None or any(new is not kept for new, kept in zip(grids, old, strict=True)):
            cells = pad_sequence([grid.cells.T for grid in grids], batch_first=True).mT.contiguous()
            stacked = Grid(cells, torch.stack([grid.frame for grid in grids]))
            self._stacked[key] = (grids, stacked)
        return stacked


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
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise InputError(
            f"A map of {' x '.join(map(str, shape))} cells is over the limit of {MAX_CELLS:,}. "
            "Crop it, or use a coarser resolution."
        )


class _State:
    """One version of a field. It is swapped as a whole, so another thread may be steering."""

    def __init__(self, cells: NDArray[Any], resolution: float, origin: Pose) -> None:
        self.cells, self.resolution, self.origin = cells, resolution, origin
        self.grids: dict[tuple[Recipe, torch.device], Grid] = {}

    def grid(self, recipe: Recipe, device: torch.device) -> Grid:
        if (recipe, device) not in self.grids:
            with torch.inference_mode(False):
                self.grids[recipe, device] = recipe(self.cells, self.resolution, self.origin).to(
                    device
                )
        return self.grids[recipe, device]


def _checked_pose(origin: Iterable[float]) -> Pose:
    numbers = [checks.finite_number(value, "Each of origin") for value in origin]
    if len(numbers) not in (2, 3):
        raise InputError(f"origin must be (x, y) or (x, y, yaw), but is {numbers}.")
    return numbers[0], numbers[1], numbers[2] if len(numbers) == 3 else 0.0
