"""The collision geometry of each link of a URDF."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from lexsteer.bodies.mesh_paths import find_mesh
from lexsteer.bodies.solids import Solid
from lexsteer.core import checks
from lexsteer.core.errors import InputError
from lexsteer.geometry.mesh_files import read_triangles
from lexsteer.geometry.shape import UPRIGHT
from lexsteer.geometry.urdf import numbers_in, origin_of, refuse_lookalike
from lexsteer.geometry.urdf_xml import Element, place_of, read_robot_element

_ATTRIBUTES = {
    "box": ("size",),
    "capsule": ("radius", "length"),
    "cylinder": ("radius", "length"),
    "mesh": ("filename", "scale"),
    "sphere": ("radius",),
}
# No link is this long, in metres, but a small one in millimetres is.
_LONGEST_MESH = 20.0


def read_collisions(
    urdf: Path, packages: Mapping[str, Path], spare: float
) -> dict[str, list[Solid]]:
    """The solids of each link that has any. Capsules become spheres with `spare` to spare."""
    return _Reader(urdf, packages, spare).read()


class _Reader:
    def __init__(self, urdf: Path, packages: Mapping[str, Path], spare: float) -> None:
        self._urdf, self._packages, self._spare = urdf, packages, spare
        self._triangles_in = cache(read_triangles)

    def read(self) -> dict[str, list[Solid]]:
        robot = read_robot_element(self._urdf)
        solids: dict[str, list[Solid]] = {}
        for link in robot.findall("link"):
            for part in link:
                try:
                    if part.tag == "collision":
                        own = self._solid(part, robot.get("version", "1.0"))
                        solids.setdefault(link.attrib["name"], []).append(own)
                    else:
                        refuse_lookalike(str(part.tag), ("collision",))
                except InputError as error:
                    raise InputError(f"{self._urdf}: {place_of(part)}: {error}") from error
        return solids

    def _solid(self, collision: Element, version: str) -> Solid:
        origins, shapes = collision.findall("origin"), collision.findall("geometry/*")
        for part in collision:
            if part.tag not in ("origin", "geometry"):
                refuse_lookalike(str(part.tag), ("origin", "geometry"))
        if len(shapes) != 1 or len({tuple(sorted(origin.items())) for origin in origins}) > 1:
            raise InputError(
                "a <collision> must have one shape in its <geometry>, and at most one <origin>. "
                "Give each shape a <collision> of its own."
            )
        pose = origin_of(dict(origins[0].attrib) if origins else {}, version)
        return self._shape(str(shapes[0].tag), dict(shapes[0].attrib)).placed(pose)

    def _shape(self, tag: str, values: Mapping[str, str]) -> Solid:
        checks.one_of(tag, "its shape", _ATTRIBUTES)
        for key in values:
            if ":" not in key:
                checks.one_of(key, f"an attribute of <{tag}>", _ATTRIBUTES[tag])
        if tag == "mesh":
            return self._mesh(values.get("filename", ""), values.get("scale", "1 1 1"))
        sizes = [
            number
            for key in _ATTRIBUTES[tag]
            for number in numbers_in(
                values.get(key, ""), f"the {tag}'s {key}", 3 if key == "size" else 1
            )
        ]
        if min(sizes) < 0:
            raise InputError(f"the {tag} has a size below zero. Check it.")
        if tag == "sphere" or not any(sizes):
            return Solid(np.array([[0, 0, 0, sizes[0]]]))
        if tag == "capsule":
            half = np.array([0, 0, sizes[1] / 2])
            return Solid.of_capsule(-half, half, sizes[0], self._spare)
        return (
            Solid.of_box(sizes)
            if tag == "box"
            else Solid.of_cylinder(np.r_[0, 0, 0, sizes, UPRIGHT])
        )

    def _mesh(self, name: str, scale: str) -> Solid:
        factors = numbers_in(scale, "the mesh's scale", 1 if len(scale.split()) == 1 else 3)
        triangles = self._triangles_in(find_mesh(name, self._urdf, self._packages)) * factors
        if (length := np.ptp(triangles.reshape(-1, 3), axis=0).max()) > _LONGEST_MESH:
            raise InputError(
                f"the mesh {name!r} is {length:.0f} m long. If it is in millimetres, give it "
                'scale="0.001 0.001 0.001".'
            )
        return Solid(triangles=triangles)
