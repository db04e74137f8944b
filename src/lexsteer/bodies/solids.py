"""Solids as what a cover is fitted to: spheres that need no fit, and triangles."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import scipy

from lexsteer.bodies.cache import cached_cover
from lexsteer.bodies.covering import Cover
from lexsteer.core import checks
from lexsteer.core.arrays import Floats
from lexsteer.core.errors import InputError
from lexsteer.geometry.boxes import Boxes
from lexsteer.geometry.meshes import Meshes
from lexsteer.geometry.rods import Capsules, Cylinders
from lexsteer.geometry.shape import TURN, Shape

SPARE = 0.01
"""How far a cover may stick out by default, in metres."""


class Solid(NamedTuple):
    """Some of a link's geometry, in its frame."""

    spheres: Floats = np.zeros((0, 4))
    triangles: Floats = np.zeros((0, 3, 3))
    spare: float = 0.0  # how far those spheres stick out

    @classmethod
    def of_box(cls, sizes: Sequence[float] | Floats) -> "Solid":
        """Around the origin."""
        return cls.around(np.array(list(product((-0.5, 0.5), repeat=3))) * sizes)

    @classmethod
    def of_cylinder(cls, row: Floats) -> "Solid":
        """For a row of `Cylinders`. Its flat sides lie just outside the round one."""
        wider = np.array([*row[:3], row[3] / math.cos(TURN[1] / 2), *row[4:]])
        return cls.around(Cylinders().rims(wider, TURN[:-1]).reshape(-1, 3))

    @classmethod
    def of_capsule(cls, start: Floats, end: Floats, radius: float, spare: float) -> "Solid":
        """A row of slightly larger spheres."""
        length, most = float(np.linalg.norm(end - start)), min(spare / 2, radius / 4) or spare / 2
        gaps = math.ceil(length / (2 * math.sqrt(most * (most + 2 * radius))))
        grown = math.hypot(radius, length / (2 * gaps) if gaps else 0.0)
        return cls(
            np.insert(np.linspace(start, end, gaps + 1), 3, grown, axis=1), spare=grown - radius
        )

    @classmethod
    def around(cls, corners: Floats) -> "Solid":
        """The convex hull of `corners` `(K, 3)`, which may be flat."""
        return cls(
            triangles=corners[scipy.spatial.ConvexHull(corners, qhull_options="QJ").simplices]
        )

    def placed(self, pose: Floats) -> "Solid":
        """The same, moved by `pose` `(4, 4)`."""
        spheres, triangles = self.spheres.copy(), self.triangles @ pose[:3, :3].T + pose[:3, 3]
        spheres[:, :3] = spheres[:, :3] @ pose[:3, :3].T + pose[:3, 3]
        return Solid(spheres, triangles, self.spare)


def cover_of(solids: Sequence[Solid], spare: float) -> Cover:
    """Spheres that cover all `solids`."""
    covers = [Cover(solid.spheres, solid.spare) for solid in solids]
    if len(triangles := np.concatenate([solid.triangles for solid in solids])):
        covers.append(cached_cover(triangles, spare))
    spheres, spares = zip(*covers, strict=True)
    return Cover(np.concatenate(spheres), max(spares))


def fit_spheres(
    *,
    boxes: Sequence[Mapping[str, Any]] = (),
    cylinders: Sequence[Mapping[str, Any]] = (),
    capsules: Sequence[Mapping[str, Any]] = (),
    meshes: Sequence[Mapping[str, Any]] = (),
    spare: float = SPARE,
) -> Floats:
    """Rows `(K, 4)` of centre and radius that cover some shapes, such as a hand or what it holds.

    The shapes are dicts, as for `ls.costs.Clearance`. The spheres stick out by at most `spare`, in
    metres. A new fit takes some tenths of a second, so make it before the control loop.
    """
    spare, files = checks.positive(spare, "spare"), Meshes()
    solids = [
        *(Solid.around(np.vstack(Boxes().outlines(row, 3))) for row in _rows(Boxes(), boxes)),
        *map(Solid.of_cylinder, _rows(Cylinders(), cylinders)),
        *(Solid.of_capsule(r[:3], r[3:6], r[6], spare) for r in _rows(Capsules(), capsules)),
        *(Solid(triangles=files.triangles(row)) for row in _rows(files, meshes)),
    ]
    if not solids:
        raise InputError("fit_spheres has no shape. Pass some, such as boxes=[{...}].")
    return cover_of(solids, spare).spheres


def _rows(kind: Shape, shapes: Sequence[Mapping[str, Any]]) -> list[Floats]:
    rows = []
    for index, shape in enumerate([shapes] if isinstance(shapes, Mapping) else shapes):
        place = f"{kind.name}[{index}]"
        given = checks.instance(shape, place, Mapping, f"a dict with the keys {kind.keys}")
        rows.append(row := kind.row_of({k: v for k, v in given.items() if k != "name"}, place, 3))
        if fault := kind.fault(row[None], 3) if np.isfinite(row).all() else "it is not finite":
            raise InputError(f"{place} cannot be used: {fault}.")
    return rows
