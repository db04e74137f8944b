"""Cheapest ways across a grid."""

import heapq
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
    """Dijkstra's search. Most cells have the least price, and need no heap.

    Cells are settled in order of cost, so those one straight move from such a cell are reached in
    order too, and can wait in a plain queue. So can those one diagonal move from it.
    """
    height, width = prices.shape
    least, goal = prices.min(), goal_row * width + goal_column
    queues, keys = np.empty((2, prices.size + 1), np.int32), np.empty((2, prices.size + 1))
    heads, tails, heap = np.zeros(2, np.int64), np.zeros(2, np.int64), [(0.0, goal)]
    costs[goal], keys[0, 0], keys[1, 0] = 0.0, np.inf, np.inf
    while True:
        queue = int(keys[1, heads[1]] < keys[0, heads[0]])
        key, cell = keys[queue, heads[queue]], np.int64(queues[queue, heads[queue]])
        if len(heap) and heap[0][0] < key:
            key, cell = heapq.heappop(heap)
        elif key < np.inf:
            heads[queue] += 1
        else:
            return
        if key > costs[cell]:  # A cheaper way to it was found while it waited.
            continue
        row, column = divmod(cell, width)
        price = prices[row, column]
        for i in range(max(row - 1, 0), min(row + 2, height)):
            for j in range(max(column - 1, 0), min(column + 2, width)):
                queue, other = int(i != row and j != column), i * width + j
                cost = key + (_DIAGONAL * price if queue else price)
                if not (cost < costs[other] and cost <= limit):
                    continue
                costs[other], successors[other] = cost, cell
                if price == least:
                    tail, tails[queue] = tails[queue], tails[queue] + 1
                    queues[queue, tail], keys[queue, tail] = other, cost
                    keys[queue, tail + 1] = np.inf
                elif prices[i, j] < np.inf:
                    heapq.heappush(heap, (cost, other))
