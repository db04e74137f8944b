"""Half-spaces. An obstacle's `place` is on the plane, and its `axis` is the unit normal."""

import numpy as np

from lexsteer.core.arrays import Floats, Record, Records
from lexsteer.core.kernels import inline
from lexsteer.geometry.shape import HALF_SPACE, Shape


class HalfSpaces(Shape):
    """Rows are a point on the plane, then its normal."""

    name, singular, code = "half_spaces", "half_space", HALF_SPACE
    keys, vectors = ("point", "normal"), 2

    def fault(self, rows: Floats, dimensions: int | None) -> str | None:
        if not rows[:, rows.shape[1] // 2 :].any(axis=1).all():
            return "a half-space's normal is zero. Rows are a point, then the normal"
        return None

    def write(self, rows: Floats, dimensions: int, obstacles: Records) -> None:
        normals = rows[..., dimensions:]
        obstacles["place"][..., :dimensions] = rows[..., :dimensions]
        obstacles["axis"][..., :dimensions] = normals / np.linalg.norm(normals, axis=-1)[..., None]
        obstacles["half_thickness"] = np.inf

    def outlines(self, row: Floats, dimensions: int) -> list[Floats]:
        return []  # It has no size of its own.


@inline
def half_space_distance(plane: Record, probe: Record) -> float:
    place, outwards, start, height = plane["place"], plane["axis"], probe["start"], 0.0
    for axis in range(len(start)):
        height += (start[axis] - place[axis]) * outwards[axis]
    return height


@inline
def half_space_contact(plane: Record, probe: Record) -> tuple[float, float]:
    outwards, travel, normal, rise = plane["axis"], probe["travel"], probe["normal"], 0.0
    for axis in range(len(travel)):
        rise += travel[axis] * outwards[axis]
        normal[axis] = outwards[axis]
    return half_space_distance(plane, probe) + min(rise, 0.0), 1.0 if rise < 0 else 0.0
