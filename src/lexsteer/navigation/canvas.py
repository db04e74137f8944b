"""A grid without edges, which keeps what is written to it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from lexsteer.fields.grid import refuse_large

_TILE = 256


class Block(NamedTuple):
    """A rectangle of cells. Cell (0, 0) has its lower left corner at the world's origin."""

    row: int
    column: int
    height: int
    width: int

    @classmethod
    def between(cls, low: NDArray[np.intp], high: NDArray[np.intp]) -> Self:
        """From the `(row, column)` of `low` up to, but without, that of `high`."""
        block = cls(*low.tolist(), *(high - low).tolist())
        refuse_large(block[2:])
        return block


class Canvas:
    """Numbers in tiles, so that memory grows with the ground covered. The rest is NaN."""

    def __init__(self) -> None:
        self._tiles: dict[tuple[int, int], NDArray[np.float32]] = {}

    def read(self, block: Block) -> NDArray[np.float32]:
        """A copy of the cells in `block`."""
        cells = _blank(block.height, block.width)
        for key, in_tile, in_block in _overlaps(block):
            if key in self._tiles:
                cells[in_block] = self._tiles[key][in_tile]
        return cells

    def write(self, block: Block, cells: NDArray[np.float32]) -> None:
        """Replace the cells in `block`."""
        for key, in_tile, in_block in _overlaps(block):
            if key not in self._tiles:
                self._tiles[key] = _blank(_TILE, _TILE)
            self._tiles[key][in_tile] = cells[in_block]


def _blank(height: int, width: int) -> NDArray[np.float32]:
    return np.full((height, width), np.nan, dtype=np.float32)


def _overlaps(
    block: Block,
) -> list[tuple[tuple[int, int], tuple[slice, slice], tuple[slice, slice]]]:
    """Each tile that `block` meets, and their common cells as each of the two counts them."""
    return [
        ((tile_row, tile_column), (rows, columns), (block_rows, block_columns))
        for tile_row, rows, block_rows in _pieces(block.row, block.height)
        for tile_column, columns, block_columns in _pieces(block.column, block.width)
    ]


def _pieces(first: int, count: int) -> list[tuple[int, slice, slice]]:
    pieces = []
    for tile in range(first // _TILE, (first + count - 1) // _TILE + 1):
        edge = tile * _TILE
        start, stop = max(first, edge), min(first + count, edge + _TILE)
        pieces.append((tile, slice(start - edge, stop - edge), slice(start - first, stop - first)))
    return pieces
