"""Cheapest ways across a grid."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

_MOVES = np.array([(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)])


class CostToGo(NamedTuple):
    """The cheapest way from every cell of a grid `(H, W)` to one goal.

    Attributes:
        costs: What that way costs; infinite where there is none.
        successors: The flat index of its next cell. The goal and cells with no way have their own.
    """

    costs: NDArray[np.float64]
    successors: NDArray[np.int32]

    def way_from(self, row: int, column: int) -> NDArray[np.intp]:
        """The `(row, column)` of each cell `(K, 2)` from this one to the goal."""
        successors = self.successors.ravel()
        cells = [row * self.costs.shape[1] + column]
        while (following := successors[cells[-1]]) != cells[-1]:
            cells.append(following)
        return np.column_stack(np.unravel_index(cells, self.costs.shape))

    def price_of_way(self, prices: NDArray[Any], row: int, column: int) -> float:
        """What the way from this cell costs under other `prices`."""
        cells = self.way_from(row, column)
        return float(np.hypot(*np.diff(cells, axis=0).T) @ prices[tuple(cells[1:].T)])


def cost_to_go(prices: NDArray[Any], goal: tuple[int, int], limit: float = np.inf) -> CostToGo:
    """Search from the cell `goal`, by straight and diagonal moves.

    `prices` `(H, W)` are the cost of driving one cell's length into each cell; infinity blocks it.
    A way may start in a blocked cell that borders a free one. Ways that cost more than `limit`
    are not searched.
    """
    neighbours, starts = _lattice(*prices.shape)
    weights = np.einsum("i,j->ij", prices.ravel(), np.hypot(*_MOVES.T))  # Quicker than `outer`.
    graph = csr_array((weights.ravel(), neighbours, starts), shape=(prices.size,) * 2)
    source = goal[0] * prices.shape[1] + goal[1]
    costs, successors = csgraph.dijkstra(
        graph, indices=source, return_predecessors=True, limit=limit
    )
    successors = np.where(successors < 0, np.arange(prices.size, dtype=np.int32), successors)
    return CostToGo(costs.reshape(prices.shape), successors.reshape(prices.shape))


@lru_cache(maxsize=4)
def _lattice(height: int, width: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each cell's eight neighbours, as a sparse matrix lists them. The edge is its own outside."""
    cells = np.pad(np.arange(height * width, dtype=np.int32).reshape(height, width), 1, mode="edge")
    shifted = [cells[1 + up :][:height, 1 + right :][:, :width] for up, right in _MOVES]
    starts = len(_MOVES) * np.arange(height * width + 1, dtype=np.int32)
    return np.stack(shifted, axis=-1).ravel(), starts
