"""Reading a mesh's triangles from any file that trimesh knows."""

from pathlib import Path
from typing import Any

import numpy as np

from lexsteer.core.arrays import Floats
from lexsteer.core.errors import InputError
from lexsteer.text import printable

MAX_BYTES = 200_000_000


def read_triangles(path: Path) -> Floats:
    """The corners `(K, 3, 3)` of every face, in the file's units; for COLLADA, in metres."""
    shown = printable(path)
    if not path.is_file():
        raise InputError(f"There is no mesh file {shown}. Check its path.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"The mesh {shown} is over the limit of 200 MB. Simplify it.")
    import trimesh  # It takes half a second.

    try:
        scene: Any = trimesh.load_scene(path, process=False, skip_materials=True)
        if path.suffix.lower() == ".dae":  # As in ROS, the one format whose unit counts.
            scene = scene.convert_units("meters", guess=True) if scene.units else scene
        meshes = [each for each in scene.dump() if isinstance(each, trimesh.Trimesh)]
        triangles = np.concatenate([np.empty((0, 3, 3)), *(mesh.triangles for mesh in meshes)])
    except Exception as error:  # Each format's reader has faults of its own.
        raise InputError(
            f"Cannot read the mesh {shown}: {printable(error)}. Export it again, as STL or OBJ."
        ) from error
    if not len(triangles) or not np.isfinite(triangles).all():
        raise InputError(
            f"The mesh {shown} has no faces, or some are not numbers. Export it again."
        )
    return triangles
