"""Meshes from files. An obstacle's `place` is the mesh's origin, along its own axes."""

import threading
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats, Records, to_numpy
from lexsteer.core.errors import InputError
from lexsteer.geometry.mesh_files import read_triangles
from lexsteer.geometry.rotations import matrices_of
from lexsteer.geometry.shape import MESH, UPRIGHT, quaternion_fault, read_keys, write_turned
from lexsteer.geometry.surfaces import Surface
from lexsteer.geometry.trees import Forest

_MOST_FACES_DRAWN = 2000
_MOST_TREES_KEPT = 256
_NUMBERING = threading.Lock()


class Meshes(Surface):
    """Rows are a centre, a quaternion, a scale for each axis, and the number of a file.

    Each file is read once, when it is first named.
    """

    name, singular, code, vectors = "meshes", "mesh", MESH, 1
    keys = ("path", "center", "quat_xyzw", "scale")

    def __init__(self) -> None:
        self._numbers: dict[Path, int] = {}
        self._triangles: dict[int, Floats] = {}
        self._trees: dict[tuple[float, ...], Forest] = {}

    def widths(self, dimensions: int) -> tuple[int, ...]:
        return (11,) if dimensions == 3 else ()

    def row_of(self, shape: Mapping[str, Any], place: str, dimensions: int | None) -> Floats:
        if not isinstance(shape.get("path"), str | PathLike) or shape.keys() - set(self.keys):
            raise InputError(f"{place} must have a path, and may have {self.keys[1:]}: {shape!r}.")
        path, scale = Path(shape["path"]), to_numpy(shape.get("scale", 1), f"{place}'s scale")
        pose = {key: shape[key] for key in shape.keys() & {"center", "quat_xyzw"}}
        row = read_keys(
            pose | {"scale": np.repeat(scale, 3) if scale.size == 1 else scale},
            {"center": 3, "quat_xyzw": 4, "scale": 3},
            place,
            None,
            {"center": (0, 0, 0), "quat_xyzw": UPRIGHT},
        )
        with _NUMBERING:
            number = self._numbers.setdefault(path, len(self._numbers))
        if number not in self._triangles:
            self._triangles[number] = read_triangles(path)
        return np.append(row, number)

    def flattened(self, tables: Floats) -> Floats:
        raise InputError('Give each mesh as a dict, like meshes=[{"path": "shelf.stl"}].')

    def fault(self, rows: Floats, dimensions: int | None) -> str | None:
        return quaternion_fault(rows[:, 3:7]) if rows[:, 7:10].all() else "a mesh's scale is zero"

    def write(self, rows: Floats, dimensions: int, obstacles: Records) -> None:
        roots = np.array([self.tree(row).cubes[0] for row in rows.reshape(-1, rows.shape[-1])])
        low, high = (roots[end].reshape(*rows.shape[:-1], 3) for end in ("low", "high"))
        obstacles["place"] = write_turned(rows[..., :3], rows[..., 3:7], low, high, obstacles)

    def tree(self, row: Floats) -> Forest:
        trees, key = self._trees, tuple(row[7:])
        if key not in trees:
            if len(trees) >= _MOST_TREES_KEPT:  # A scale from the context may be new in each call.
                self._trees = trees = {}
            trees[key] = Forest.of(self._triangles[int(row[10])] * row[7:10])
        return trees[key]

    def triangles(self, row: Floats) -> Floats:
        """`(K, 3, 3)`: the faces where `row` puts them."""
        faces: Floats = self._triangles[int(row[10])] * row[7:10]
        return np.asarray(faces @ matrices_of(row[3:7]).T + row[:3])

    def outlines(self, row: Floats, dimensions: int) -> list[Floats]:
        return list(largest_faces(self.triangles(row), _MOST_FACES_DRAWN)[:, [0, 1, 2, 0]])


def largest_faces(faces: Floats, count: int) -> Floats:
    """For drawing: up to `count` of the triangles `faces` `(K, 3, 3)`."""
    areas = np.linalg.norm(np.cross(*np.diff(faces, axis=1).swapaxes(0, 1)), axis=1)
    return np.asarray(faces[areas.argsort()[-count:]])
