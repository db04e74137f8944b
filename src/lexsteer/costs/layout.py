"""From a region's tables of shapes to the one table of obstacles that kernels take."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lexsteer.core.arrays import Floats, Records
from lexsteer.costs.shape_tables import Rows
from lexsteer.geometry.clouds import Points
from lexsteer.geometry.obstacles import Obstacles
from lexsteer.geometry.shape import ABSENT, CLOUD, GRID, Shape, obstacle_type
from lexsteer.geometry.surfaces import Surface
from lexsteer.geometry.trees import Forest


class Layout(NamedTuple):
    """A region's shapes as obstacles. A map has the first row, but no cells yet."""

    obstacles: Obstacles
    places: list[range]  # of each table's obstacles


def lay_out(
    kinds: Sequence[Shape], tables: Sequence[Rows], dimensions: int, has_map: bool
) -> Layout:
    """The obstacles for a path in `dimensions`."""
    arrays = [array for table in tables for array in table[:3] if isinstance(array, np.ndarray)]
    are_clouds = [_is_cloud(*pair, dimensions) for pair in zip(kinds, tables, strict=True)]
    places, count = [], int(has_map)
    for table, is_cloud in zip(tables, are_clouds, strict=True):
        places.append(range(count, count := count + (1 if is_cloud else table.rows.shape[1])))
    obstacles = np.zeros((max(map(len, arrays), default=1), count), obstacle_type(dimensions))
    obstacles["low"], obstacles["high"], obstacles["code"] = -np.inf, np.inf, GRID

    trees: list[Forest] = []
    for kind, table, place, is_cloud in zip(kinds, tables, places, are_clouds, strict=True):
        own = obstacles[:, place.start : place.stop]
        if not table.rows.size:
            own["code"] = ABSENT
            continue
        if is_cloud and isinstance(kind, Points):
            _write_cloud(kind, table, own[:, 0], trees)
        else:
            _write_rows(kind, table, dimensions, own, trees)
        if table.velocities is not None:
            own["velocity"][..., :dimensions] = table.velocities
            own["speed"] = np.linalg.norm(table.velocities, axis=-1)
    # Whether there is a forest goes by the kinds alone, so that no later table compiles anything.
    if not any(isinstance(kind, Surface | Points) for kind in kinds):
        return Layout(Obstacles(obstacles), places)
    forest, roots = Forest.joined(trees)
    is_tree = obstacles["code"] >= CLOUD
    obstacles["root"][is_tree] = roots[obstacles["root"][is_tree]]
    return Layout(
        Obstacles(obstacles, None, None, forest.cubes[None], forest.corners[None]), places
    )


def _is_cloud(kind: Shape, table: Rows, dimensions: int) -> bool:
    moves_as_one = table.velocities is None or table.velocities.shape[1] == 1
    return isinstance(kind, Points) and dimensions <= 3 and moves_as_one


def _write_cloud(kind: Points, table: Rows, own: Records, trees: list[Forest]) -> None:
    """One obstacle for each robot in `own` `(B,)`. Its `root` is the number of its tree."""
    distinct = max(len(table.rows), 1 if table.counts is None else len(table.counts))
    for robot in range(distinct):
        points, sharing = table.counted(robot), own[robot::distinct]
        sharing["code"], sharing["root"] = CLOUD if len(points) else ABSENT, len(trees)
        if len(points):
            trees.append(tree := Forest.of(kind.pieces(points)))
            sharing["low"], sharing["high"] = tree.cubes[0]["low"], tree.cubes[0]["high"]


def _write_rows(
    kind: Shape, table: Rows, dimensions: int, own: Records, trees: list[Forest]
) -> None:
    """One obstacle for each row, in `own` `(B, K)`."""
    rows, written = table.rows, own
    if table.counts is not None:
        counts = np.broadcast_to(table.counts, own.shape)
        rows, written = np.broadcast_to(rows, (*own.shape, rows.shape[2]))[counts], own[counts]
    if rows.size:
        kind.write(rows, dimensions, written)
    written["code"] = kind.code
    if isinstance(kind, Surface):
        written["root"] = _plant(kind, rows, trees)
    if table.counts is not None:
        own["code"] = ABSENT
        own[counts] = written
    own["others"][:, 0] = kind.is_one_body * (own.shape[1] - 1)


def _plant(kind: Surface, rows: Floats, trees: list[Forest]) -> Floats:
    """Add the trees of `rows` `(..., W)`, each only once, and return their numbers."""
    own = [kind.tree(row) for row in rows.reshape(-1, rows.shape[-1])]
    numbers: dict[int, int] = {}
    for tree in own:
        if numbers.setdefault(id(tree), len(trees)) == len(trees):
            trees.append(tree)
    return np.reshape([numbers[id(tree)] for tree in own], rows.shape[:-1])
