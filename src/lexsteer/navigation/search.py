"""Cheapest ways across a grid."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lexsteer.core.errors import InputError
from lexsteer.core.kernels import kernel

_DIAGONAL = 2**0.5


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
    weights = np.array(prices, dtype=float, order="C")
    if weights.ndim != 2 or not (weights >= 0).all():
        raise InputError("prices must be a grid (H, W) of numbers from zero up, or infinity.")
    if not (0 <= goal[0] < weights.shape[0] and 0 <= goal[1] < weights.shape[1]):
        raise InputError(f"The goal {goal} is no (row, column) of a grid of {weights.shape}.")
    costs = np.full(weights.size, np.inf)
    successors = np.arange(weights.size, dtype=np.int32)
    _spread(weights, int(goal[0]), int(goal[1]), float(limit), costs, successors)
    return CostToGo(costs.reshape(weights.shape), successors.reshape(weights.shape))


@kernel
def _spread(
    prices: NDArray[np.float64],
    goal_row: int,
    goal_column: int,
    limit: float,
    costs: NDArray[np.float64],
    successors: NDArray[np.int32],
) -> None:
    """Dijkstra's search, on a binary heap in which each cell has one slot."""
    height, width = prices.shape
    heap, slots = np.empty(prices.size, dtype=np.int32), np.empty(prices.size, dtype=np.int32)
    heap[0], size = goal_row * width + goal_column, 1
    costs[heap[0]] = 0
    while size:
        cell, size = heap[0], size - 1
        last, slot = heap[size], 0
        while 2 * slot + 1 < size:
            child = 2 * slot + 1
            child += child + 1 < size and costs[heap[child + 1]] < costs[heap[child]]
            if costs[last] <= costs[heap[child]]:
                break
            heap[slot], slots[heap[child]] = heap[child], slot
            slot = child
        heap[slot], slots[last] = last, slot

        row, column = divmod(cell, width)
        for i in range(max(row - 1, 0), min(row + 2, height)):
            for j in range(max(column - 1, 0), min(column + 2, width)):
                length = 1.0 if i == row or j == column else _DIAGONAL
                cost, other = costs[cell] + length * prices[row, column], i * width + j
                if cost < costs[other] and cost <= limit:
                    slot = size if costs[other] == np.inf else slots[other]
                    size += slot == size
                    costs[other], successors[other] = cost, cell
                    while slot and cost < costs[heap[(slot - 1) // 2]]:
                        heap[slot] = heap[(slot - 1) // 2]
                        slots[heap[slot]] = slot
                        slot = (slot - 1) // 2
                    heap[slot], slots[other] = other, slot
