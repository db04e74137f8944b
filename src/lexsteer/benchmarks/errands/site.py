"""A map's exact geometry and its routes, worked out without any of lexsteer's costs. In metres."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.spatial import KDTree

import lexsteer as ls
from lexsteer.navigation.inspection import lengths_along, points_along

Floats = NDArray[np.float64]

_SPACING = 0.01  # between the places on a path that are checked
_NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Site:
    """A map that is not turned. All but its free cells are walls, and so is its edge.

    Attributes:
        roomy: `(K, 2)`: the centres of the cells that are at least `room` from every wall.
    """

    def __init__(self, map: ls.fields.OccupancyMap, room: float) -> None:
        self.map, self._cell = map, map.resolution
        self._corner = np.array(map.origin[:2]) - self._cell
        self._is_wall = np.pad(map.cells != 0, 1, constant_values=True)
        is_face = self._is_wall & ndimage.binary_dilation(~self._is_wall, np.ones((3, 3), bool))
        self._faces = KDTree(self._centres(is_face))
        free = self._centres(~self._is_wall)
        is_roomy = np.zeros_like(self._is_wall)
        is_roomy[~self._is_wall] = self._gaps(free) >= room
        self.roomy, self._steps = self._centres(is_roomy), self._cell * _steps_between(is_roomy)

    def clearance(self, path: Floats) -> float:
        """The least distance from `path` `(T, 2)` to a wall; zero if it enters one."""
        places = resampled(path, 2 + int(lengths_along(path)[-1] / _SPACING))
        cells = ((places - self._corner) / self._cell).astype(int)[:, ::-1]
        rows, columns = cells.clip(0, np.array(self._is_wall.shape) - 1).T
        return 0.0 if self._is_wall[rows, columns].any() else float(self._gaps(places).min())

    def route(self, start: int, goal: int, longest: float) -> Floats | None:
        """The shortest way `(K, 2)` between two of `roomy`, unless it is over `longest`."""
        lengths, before = sparse.csgraph.dijkstra(
            self._steps, directed=False, indices=[goal], return_predecessors=True, limit=longest
        )
        if lengths[0, start] == np.inf:
            return None
        way = [start]
        while way[-1] != goal:
            way.append(before[0, way[-1]])
        return self.roomy[way]

    def _centres(self, mask: NDArray[np.bool_]) -> Floats:
        centres: Floats = self._corner + self._cell * (np.argwhere(mask)[:, ::-1] + 0.5)
        return centres

    def _gaps(self, places: Floats) -> Floats:
        """From each of `places` `(K, 2)` to the nearest wall cell's square."""
        near = self._faces.data[self._faces.query(places, k=6)[1]]
        beyond = (np.abs(near - places[:, None]) - self._cell / 2).clip(min=0)
        gaps: Floats = np.linalg.norm(beyond, axis=-1).min(axis=1)
        return gaps


def resampled(path: Floats, count: int) -> Floats:
    """`count` evenly spaced points along `path`, from its start to its end."""
    return points_along(path, np.linspace(0, lengths_along(path)[-1], count))


def _steps_between(is_open: NDArray[np.bool_]) -> sparse.csr_matrix:
    """The lengths, in cells, of the steps between neighbouring open cells. None is at the edge."""
    numbers, cells = np.full(is_open.shape, -1), np.argwhere(is_open)
    numbers[is_open] = np.arange(len(cells))
    others = np.stack([numbers[tuple((cells + step).T)] for step in _NEIGHBOURS])
    kinds, own = np.nonzero(others >= 0)
    lengths = np.linalg.norm(_NEIGHBOURS, axis=1)[kinds]
    return sparse.csr_matrix((lengths, (own, others[kinds, own])), shape=(len(cells),) * 2)
